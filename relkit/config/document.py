"""The whole of relkit.toml, and what follows from several of its tables together."""

import platform
from dataclasses import replace
from functools import cached_property

from pydantic import Field, model_validator

from relkit.config.audit import AuditPolicy
from relkit.config.build import Build, Recipe, TargetSettings
from relkit.config.channels import Channels
from relkit.config.ci import Ci
from relkit.config.codesign import CodeSigning
from relkit.config.packages import Packages
from relkit.config.pins import PinPolicy
from relkit.config.project import Hosting, Project
from relkit.config.sbom import SbomSettings
from relkit.config.section import Section
from relkit.config.trust import TrustSettings
from relkit.model.manifest import KeylessSigner, Patterns
from relkit.model.names import is_portable
from relkit.model.placeholders import fill
from relkit.model.repository import actions_issuer
from relkit.model.targets import ARCHITECTURES, OPERATING_SYSTEMS, Target, find_target, known_target


class Settings(Section):
    """Any relkit.toml. One that holds only [pins] or [audit] needs no project."""

    project: Project | None = None
    build: Build = Field(default_factory=Build)
    target: dict[str, TargetSettings] = Field(default={}, description="Overrides [build] for one target.")
    codesign: CodeSigning = Field(default_factory=CodeSigning)
    packages: Packages = Field(default_factory=Packages)
    release: Hosting = Field(default_factory=Hosting)
    trust: TrustSettings = Field(default_factory=TrustSettings)
    channels: Channels | None = None
    ci: Ci = Field(default_factory=Ci)
    pins: PinPolicy = Field(default_factory=PinPolicy)
    audit: AuditPolicy = Field(default_factory=AuditPolicy)
    sbom: SbomSettings = Field(default_factory=SbomSettings)


class Config(Settings):
    """The relkit.toml of a project that releases."""

    project: Project

    @model_validator(mode="after")
    def _targets_are_sound(self) -> "Config":
        names = [target.name for target in self.targets]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"build.targets: {name} is listed twice, perhaps in two spellings")
        described = []
        for spelling in self.target:
            target = find_target(spelling, self._listed_targets)
            if target is None:
                raise ValueError(f"[target.{spelling}] is not among build.targets")
            described.append(target.name)
        if len(set(described)) < len(described):
            raise ValueError("two [target.X] tables name the same target in different spellings")
        with_programs = [target for target in self.targets if self.recipe_for(target).binaries]
        self.packages.check(self.project, with_programs)
        self.packages.check_channels(self.channels)
        return self

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """The targets of [build]. Binaries with no targets are taken to be for this machine."""
        return tuple(map(self._respelt, self._listed_targets))

    def settings_for(self, target_name: str) -> TargetSettings:
        """Return a target's own table, in whichever spelling it has, or an empty one."""
        for spelling, table in self.target.items():
            target = find_target(spelling, self._listed_targets)
            if target and target.name == target_name:
                return table
        return TargetSettings()

    def recipe_for(self, target: Target) -> Recipe:
        """Return [build] with a target's overrides. `env` and `names` are merged, and the rest replaced."""
        own = self.settings_for(target.name)
        overrides = {key: getattr(own, key) for key in own.model_fields_set & Recipe.model_fields.keys()}
        merged = {"env": self.build.env | own.env, "names": self.build.names | own.names}
        return self.build.model_copy(update=overrides | merged)

    @property
    def patterns(self) -> Patterns:
        """How to name and find any release of the project."""
        name = {"name": self.project.name}
        return Patterns(
            tag=self.project.tag_pattern,
            url=fill(self.release.url or f"{self.project.repository}/releases/download/{{tag}}", name),
            mirrors=tuple(fill(mirror, name) for mirror in self.release.mirrors),
        )

    @property
    def keyless_signer(self) -> KeylessSigner | None:
        """The workflow that signs releases, if [trust] names one."""
        if not self.trust.workflow:
            return None
        usual_ref = "refs/tags/{tag}"
        if self.ci.branch:
            usual_ref = f"refs/heads/{self.ci.branch}"
        ref = self.trust.ref or usual_ref
        issuer = self.trust.issuer or actions_issuer(self.project.home.server)
        return KeylessSigner(
            workflow=self.trust.workflow, ref=fill(ref, {"name": self.project.name}), issuer=issuer
        )

    @cached_property
    def _listed_targets(self) -> list[Target]:
        spellings = self.build.targets
        if self.build.binaries and not spellings:
            spellings = (f"{platform.system()}-{platform.machine()}",)
        listed = [self._resolve(spelling) for spelling in spellings]
        names = [target.name for target in listed]
        for index, target in enumerate(listed):
            # x86_64-pc-windows-gnu is plain windows-x64 unless the msvc build is there too.
            if names.count(target.name) > 1:
                listed[index] = target.named_by_variant()
        return listed

    def _resolve(self, spelling: str) -> Target:
        own = self.target.get(spelling) or TargetSettings()
        if own.os and own.arch and is_portable(spelling):
            custom = Target.of(own.os, own.arch, musl=spelling.endswith("-musl"))
            return replace(custom, name=spelling, is_custom=True)
        target = known_target(spelling)
        if target is None:
            raise ValueError(
                f"build.targets: {spelling!r} is not OS-ARCH[-musl] with an OS of "
                f"{', '.join(OPERATING_SYSTEMS)} and an ARCH of {', '.join(ARCHITECTURES)}; "
                f"to define it, set os and arch under [target.{spelling}]"
            )
        return target

    def _respelt(self, target: Target) -> Target:
        own = self.settings_for(target.name)
        if (own.os or own.arch) and not target.is_custom:
            raise ValueError(
                f"[target.{target.name}]: os and arch follow from its name; to respell them, set names"
            )
        return replace(
            target,
            triple=own.triple or target.triple,
            goos=own.goos or target.goos,
            goarch=own.goarch or target.goarch,
        )
