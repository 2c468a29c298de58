"""Which build a machine gets. The machines are stood in for by what their uname, ldd and getconf print."""

import pytest

LINUX = {
    "linux-x64": {"libc": "glibc", "glibc": "2.28"},
    "linux-x64-musl": {"libc": "static"},
    "linux-arm64": {"libc": "glibc", "glibc": "2.17"},
    "linux-armv7": {"libc": "glibc"},
    "linux-x86": {"libc": "static"},
    "linux-riscv64-musl": {"libc": "musl"},
}
EVERYTHING = LINUX | dict.fromkeys(("macos-x64", "macos-arm64", "freebsd-x64", "windows-x64"))


def pretend(machine, system, cpu, libc="glibc 2.36", bits=64, apple_cpu=False, rosetta=False):
    machine.fake("uname", f"case $1 in -s) echo {system} ;; -m | -p) echo {cpu} ;; esac")
    machine.fake(
        "ldd", "echo 'musl libc (x86_64)' >&2; exit 1" if libc == "musl" else "echo 'ldd (GNU libc)'"
    )
    machine.fake("getconf", f"case $1 in LONG_BIT) echo {bits} ;; *) echo {libc} ;; esac")
    machine.fake("sysctl", f"echo {int(apple_cpu)}")
    machine.fake("arch", f"exit {int(not rosetta)}")


@pytest.mark.parametrize(
    ("system", "cpu", "more", "target"),
    [
        ("Linux", "x86_64", {}, "linux-x64"),
        ("Linux", "x86_64", {"libc": "glibc 2.28"}, "linux-x64"),
        ("Linux", "x86_64", {"libc": "glibc 2.9"}, "linux-x64-musl"),
        ("Linux", "x86_64", {"libc": "musl"}, "linux-x64-musl"),
        ("Linux", "x86_64", {"bits": 32}, "linux-x86"),
        ("Linux", "i686", {"bits": 32, "libc": "musl"}, "linux-x86"),
        ("Linux", "aarch64", {}, "linux-arm64"),
        ("Linux", "aarch64", {"bits": 32}, "linux-armv7"),
        ("Linux", "armv7l", {"bits": 32}, "linux-armv7"),
        ("Linux", "riscv64", {"libc": "musl"}, "linux-riscv64-musl"),
        ("Darwin", "x86_64", {}, "macos-x64"),
        ("Darwin", "x86_64", {"apple_cpu": True, "rosetta": True}, "macos-arm64"),
        ("Darwin", "arm64", {"apple_cpu": True}, "macos-arm64"),
        ("FreeBSD", "amd64", {}, "freebsd-x64"),
    ],
)
def test_a_machine_gets_its_build(sh, site, system, cpu, more, target):
    pretend(sh, system, cpu, **more)
    sh.install(site.publish(targets=EVERYTHING)).exits(0)
    assert sh.installed == f"1.2.0 {target}"


@pytest.mark.parametrize(
    ("system", "cpu", "libc", "cause"),
    [
        ("Linux", "aarch64", "musl", "no build for linux arm64 with musl."),
        ("Linux", "aarch64", "glibc 2.12", "with glibc 2.12 (linux-arm64 needs glibc 2.17)"),
        ("Linux", "riscv64", "glibc 2.36", "no build for linux riscv64"),
        ("Linux", "armv6l", "glibc 2.36", "There are builds for freebsd-x64, linux-arm64, linux-armv7,"),
        ("MINGW64_NT-10.0", "x86_64", "", "/releases/v1.2.0/install.ps1 | iex"),
    ],
)
def test_a_machine_with_no_build_is_told_what_exists(sh, site, system, cpu, libc, cause):
    pretend(sh, system, cpu, libc)
    sh.refuses(lambda: sh.install(site.publish(targets=EVERYTHING)), cause)


RARE = """linux-armv5 linux-armv6 linux-s390x linux-ppc64le linux-ppc64 linux-ppc linux-loongarch64 linux-mips
    linux-mipsel linux-mips64el linux-sparc64 android-arm64 linux-arm64 openbsd-x64 netbsd-arm64 netbsd-armv6
    freebsd-ppc64le dragonfly-x64 illumos-x64 solaris-sparc64 aix-ppc64"""


@pytest.mark.parametrize(
    ("uname", "bits", "target"),
    [
        ("Linux armv6l", 32, "linux-armv6"),
        ("Linux armv7l", 32, "linux-armv6"),
        ("Linux armv5tejl", 32, "linux-armv5"),
        ("Linux s390x", 64, "linux-s390x"),
        ("Linux ppc64le", 64, "linux-ppc64le"),
        ("Linux ppc64", 32, "linux-ppc"),
        ("Linux loongarch64", 64, "linux-loongarch64"),
        ("Linux mips64", 64, "linux-mips64el"),
        ("Linux mips64", 32, "linux-mipsel"),
        ("Linux aarch64 unknown Android", 64, "android-arm64"),
        ("OpenBSD amd64 amd64", 64, "openbsd-x64"),
        ("NetBSD evbarm aarch64", 64, "netbsd-arm64"),
        ("NetBSD evbarm earmv6hf", 32, "netbsd-armv6"),
        ("FreeBSD powerpc powerpc64le", 64, "freebsd-ppc64le"),
        ("DragonFly x86_64 x86_64", 64, "dragonfly-x64"),
        ("SunOS i86pc amd64 illumos", 64, "illumos-x64"),
        ("SunOS sun4v sparcv9 Solaris", 64, "solaris-sparc64"),
        ("AIX 00F9C1964C00 powerpc", 64, "aix-ppc64"),
    ],
)
def test_a_rarer_machine_gets_its_build(sh, site, uname, bits, target):
    answers = dict(zip(("-s", "-m", "-p", "-o"), uname.split(), strict=False))
    pretend(sh, "", "", bits=bits)
    sh.fake(
        "uname", f"case $1 in {' '.join(f'{flag}) echo {text} ;;' for flag, text in answers.items())} esac"
    )
    sh.fake("isainfo", "uname -p")
    sh.fake("od", "echo ' 01'")
    sh.wrap("head", before='[ "$1" != -c ] || exit 1')
    sh.install(site.publish(targets=RARE.split())).exits(0)
    assert sh.installed == f"1.2.0 {target}"


@pytest.mark.parametrize(
    ("cpu", "loader", "target"),
    [
        ("armv7l", "ld-linux-armhf.so.3", "linux-armv7"),
        ("armv7l", "ld-linux.so.3", "linux-armv7-softfloat"),
        ("i686", "ld-linux.so.2", "linux-x86"),
        ("i586", "ld-linux.so.2", "linux-x86-i586"),
    ],
)
def test_a_variant_goes_to_the_machines_that_need_it(sh, site, cpu, loader, target):
    pretend(sh, "Linux", cpu, bits=32)
    sh.fake("ldd", f"echo /lib/{loader}")
    targets = {"linux-armv7-softfloat": {"variant": "softfloat"}, "linux-x86-i586": {"variant": "i586"}}
    targets |= {"linux-armv7": {}, "linux-x86": {}}
    sh.install(site.publish(targets=targets, build={"libc": "glibc"})).exits(0)
    assert sh.installed == f"1.2.0 {target}"


@pytest.mark.system
def test_windows_gets_msvc_before_gnu(ps, site):
    ps.install(site.publish(targets={"windows-x64-gnu": {"variant": "gnu"}, "windows-x64": {}})).exits(0)
    assert ps.installed == "1.2.0 windows-x64"


def test_an_intel_build_serves_an_apple_cpu_only_with_rosetta(sh, site):
    release = site.publish(targets=["macos-x64"])
    pretend(sh, "Darwin", "arm64", apple_cpu=True)
    sh.refuses(lambda: sh.install(release), "no build for macos arm64")
    pretend(sh, "Darwin", "arm64", apple_cpu=True, rosetta=True)
    sh.install(release).exits(0)


@pytest.mark.parametrize(("libc", "target"), [("musl", "linux-x64-musl"), ("glibc 2.36", "linux-x64")])
def test_of_two_static_builds_each_libc_gets_its_namesake(sh, site, libc, target):
    pretend(sh, "Linux", "x86_64", libc)
    sh.install(site.publish(targets=["linux-x64-musl", "linux-x64"])).exits(0)
    assert sh.installed == f"1.2.0 {target}"


@pytest.mark.parametrize(
    ("process", "native", "built", "target"),
    [
        ("AMD64", "ARM64", ["x64", "arm64"], "arm64"),
        ("ARM64", None, ["x86", "x64"], "x64"),
        ("x86", "AMD64", ["x86", "x64"], "x64"),
        ("AMD64", None, ["x86", "arm64"], "x86"),
    ],
)
@pytest.mark.system
def test_windows_gets_the_best_build_that_it_runs(ps, site, process, native, built, target):
    ps.env |= {"PROCESSOR_ARCHITECTURE": process, "PROCESSOR_ARCHITEW6432": native}
    ps.install(site.publish(targets=[f"windows-{cpu}" for cpu in built])).exits(0)
    assert ps.installed == f"1.2.0 windows-{target}"


def test_powershell_says_what_exists_and_takes_a_target(ps, site):
    release = site.publish(targets=["windows-arm64"])
    ps.refuses(lambda: ps.install(release), "There are builds for windows-arm64")
    ps.env["PROCESSOR_ARCHITECTURE"] = None
    ps.refuses(lambda: ps.install(release), "use install.sh")
    ps.install(release, "--target", "windows-arm64").exits(0)
