"""A project's signing key: the public half in the project, the private half outside its repository."""

from dataclasses import dataclass
from pathlib import Path

from relkit.config.project import Project
from relkit.provenance.keys import PublicKey, write_key_pair
from relkit.system.errors import UsageError
from relkit.system.files import config_folder
from relkit.system.staging import write_atomic

PUBLIC_KEY = "relkit.pub"


@dataclass(frozen=True)
class ProjectKey:
    public: Path
    private: Path

    @classmethod
    def locate(cls, project: Project, root: Path, top: Path) -> "ProjectKey":
        host = project.home.server.partition("://")[2].replace(":", "-")
        parts = (part for part in (host, *project.home.path.lower().split("/")) if part.strip("."))
        private = config_folder().joinpath("keys", *parts, f"{project.name}.key").resolve()
        if private.is_relative_to(top):
            raise UsageError(
                f"the private key would lie in the repository, at {private}; "
                "set RELKIT_CONFIG_DIR to a folder outside it"
            )
        return cls(root / PUBLIC_KEY, private)

    def provide(self) -> Path | None:
        """Make what is missing of the pair. Returns the private half, if this machine has it."""
        copy = self.private.with_suffix(".pub")
        if self.public.exists() or self.public.is_symlink():
            key = PublicKey.read(self.public)
            return self.private if copy.exists() and PublicKey.read(copy) == key else None
        is_made = self.private.exists() and copy.exists()
        key = PublicKey.read(copy) if is_made else write_key_pair(self.private, copy)
        write_atomic(self.public, key.pem)
        return self.private
