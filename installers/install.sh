#!/bin/sh
# release: hello 1.2.0 https://github.com/acme/hello
# protocol: 2
#
# Installs the release named above, after checking it. Run with --help for the options.
# Written by relkit. Start reading at main, at the end.
#
# sh has only global variables. Constants are in capitals. Each function's comment says which other
# variables it reads and sets; any that it does not name are its own.
#
# The braces make a shell read the whole script first, so a cut download runs nothing.
{
[ -z "${ZSH_VERSION:-}" ] || emulate sh
# Lists hold one item a line, and nothing is a wildcard.
set -uf
NEWLINE='
'
IFS=$NEWLINE
export LC_ALL=C
unset CDPATH
INVOKED_AS=$0

# An empty or relative entry in PATH would run programs from the current folder.
unread=${PATH:-}: absolute=''
while [ -n "$unread" ]; do
  case $unread in /*) absolute=${absolute:+$absolute:}${unread%%:*} ;; esac
  unread=${unread#*:}
done
PATH=${absolute:-/usr/bin:/bin}

# ---- This release

NAME='hello'
VERSION='1.2.0'
UPDATER=$NAME-update
DESCRIPTION='Print a greeting'
REPOSITORY='https://github.com/acme/hello'
# Where any version's files are, and the mirrors to try next.
URLS='https://github.com/acme/hello/releases/download/v{version}'
CHANNELS='beta
latest'
CHANNEL_URL='https://raw.githubusercontent.com/acme/homebrew-tap/HEAD/hello/{channel}'
WITHDRAWALS_URL='https://raw.githubusercontent.com/acme/homebrew-tap/HEAD/hello/channels.json'
# The SHA-256 of this script with this value left out.
SCRIPT_DIGEST=46dd0e0711c1a39380bf922a17d0991bf26aa6da54da7a9822b6e98b418179fc

# Who may sign: any one of these keys, and this workflow on this ref.
KEY_IDS='21af110aa3ea3b97'
WORKFLOW='.github/workflows/release.yml'
REF_PATTERN='refs/tags/v{version}'
ISSUER='https://token.actions.githubusercontent.com'

# public_key ID: prints it.
public_key() {
  case $1 in
    21af110aa3ea3b97) echo '-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEPtETt4g7TFkGODedsMIc2hZ0LtAl
UEi/QzOR03S8IdGQmSCazMTIoiTIQ6+k9MaKCQ0E2l6Yidri+O786Co3QA==
-----END PUBLIC KEY-----' ;;
  esac
}

TARGETS='linux-arm64
linux-x64
linux-x64-musl
macos-arm64
macos-x64'

# load_build TARGET: sets "the build": programs, extras (as PATH-IN-ARCHIVE:PATH-IN-SHARE), archive,
# and the variables that start with build_ and archive_.
load_build() {
  programs='hello'
  extras='man/hello.1:man/man1/hello.1
completions/hello.bash:bash-completion/completions/hello
completions/_hello:zsh/site-functions/_hello
completions/hello.fish:fish/vendor_completions.d/hello.fish'
  case $1 in
    'linux-arm64')
      build_os='linux' build_cpu='arm64' build_libc='glibc' build_min_glibc='2.28'
      archive='hello-linux-arm64.tar.gz' archive_format='tar.gz' archive_folder=''
      archive_size=10263 archive_digest=d2c3e60e0b724acd465ef4c3376ea61d4527dd8feae996adc610bcafc56b19e9
      ;;
    'linux-x64')
      build_os='linux' build_cpu='x64' build_libc='glibc' build_min_glibc='2.28'
      archive='hello-linux-x64.tar.gz' archive_format='tar.gz' archive_folder=''
      archive_size=10263 archive_digest=8993f875a85a4a30ed8cc6e6b7345fc2badb1a158175e781ba41f27ce1622327
      ;;
    'linux-x64-musl')
      build_os='linux' build_cpu='x64' build_libc='' build_min_glibc=''
      archive='hello-linux-x64-musl.tar.gz' archive_format='tar.gz' archive_folder=''
      archive_size=10263 archive_digest=6eec6ed02f6c8696b083db4882a0b1d4a5612b601b961f175c799ad7b42d2f7c
      ;;
    'macos-arm64')
      build_os='macos' build_cpu='arm64' build_libc='' build_min_glibc=''
      archive='hello-macos-arm64.tar.gz' archive_format='tar.gz' archive_folder=''
      archive_size=10263 archive_digest=3790529ef855f39a9cdad33e262f14fa87fae6b41494555b04a3738601d8121c
      ;;
    'macos-x64')
      build_os='macos' build_cpu='x64' build_libc='' build_min_glibc=''
      archive='hello-macos-x64.tar.gz' archive_format='tar.gz' archive_folder=''
      archive_size=10263 archive_digest=e261540d94af2f00cade1fb243b4b220e57f532da6b0bc0026c232ec77c4fba3
      ;;
    *) return 1 ;;
  esac
}

# ---- Options

# Prints the help.
show_help() {
  say "Installs $NAME $VERSION${DESCRIPTION:+: $DESCRIPTION}

  --dir DIR          Where the programs go (default: ~/.local/bin)   HELLO_INSTALL_DIR
  --from URL-or-DIR  Where the release's files are                   HELLO_DOWNLOAD_URL
  --version V        Install another version                         HELLO_VERSION
  --channel C        Install from a channel, and follow it           HELLO_CHANNEL
  --target T         Install this build, whatever the machine is     HELLO_TARGET
  --provenance MODE  Signature checks: auto, require or skip         HELLO_PROVENANCE
  --no-modify-path   Leave PATH and shell start-up files alone       HELLO_NO_MODIFY_PATH
  --update           Move to the channel's release; never goes down
  --uninstall        Remove what was installed

Channels: $(commas "$CHANNELS")
Targets:  $(commas "$TARGETS")
HELLO_TRUSTED_ROOT names a Sigstore trusted root, to check provenance offline.
HELLO_TIMEOUT is the seconds that a download may stall (default: 15).

Examples:
  sh install.sh --dir /opt/tools/bin --provenance require
  $UPDATER
  $UPDATER --uninstall"
}

# Reads the environment and its arguments. Sets "the options": action, dir, from, wanted_version,
# wanted_channel, wanted_target, provenance, modify_path, trusted_root and timeout.
read_options() {
  action=install
  dir=${HELLO_INSTALL_DIR:-}
  from=${HELLO_DOWNLOAD_URL:-}
  wanted_version=${HELLO_VERSION:-}
  wanted_channel=${HELLO_CHANNEL:-}
  wanted_target=${HELLO_TARGET:-}
  provenance=${HELLO_PROVENANCE:-}
  trusted_root=${HELLO_TRUSTED_ROOT:-}
  timeout=${HELLO_TIMEOUT:-15}
  case ${HELLO_NO_MODIFY_PATH:-} in '' | 0 | false) modify_path='' ;; *) modify_path=no ;; esac
  if [ "${INVOKED_AS##*/}" = "$UPDATER" ]; then action=update dir=$(dirname -- "$INVOKED_AS"); fi

  while [ $# -gt 0 ]; do
    case $1 in
      --help | -h) show_help; exit 0 ;;
      --update | --uninstall) action=${1#--} ;;
      --no-modify-path) modify_path=no ;;
      --*=*) set_option "${1%%=*}" "${1#*=}" ;;
      *) set_option "$1" "${2:-}"; shift ;;
    esac
    shift
  done

  wanted_version=${wanted_version#v}
  [ -z "$wanted_version" ] || is_version "$wanted_version" || misuse "'$wanted_version' is not a version, such as $VERSION"
  [ -z "$wanted_channel" ] || holds "$CHANNELS" "$wanted_channel" ||
    misuse "there is no channel '$wanted_channel', only $(commas "$CHANNELS")"
  case $provenance in '' | auto | require | skip) ;; *) misuse '--provenance takes auto, require or skip' ;; esac
  case $timeout in 0* | *[!0-9]*) misuse 'HELLO_TIMEOUT takes a number of seconds' ;; esac
  case $dir$from in *"$NEWLINE"*) misuse "a folder's name cannot hold a line break" ;; esac
  [ -z "$trusted_root" ] || [ -f "$trusted_root" ] || misuse "HELLO_TRUSTED_ROOT: there is no file $trusted_root"
  case $from in
    '') ;;
    *://*)
      if say "$from" | grep -q '://[^/]*@'; then misuse '--from cannot hold a user name or password'; fi
      is_secure "$from" || misuse "--from takes an HTTPS address or a folder, not $from"
      ;;
    *) [ -d "$from" ] || misuse "--from: there is no folder $from" ;;
  esac
}

# set_option OPTION VALUE: sets one of the options.
set_option() {
  case $1 in
    --dir) dir=$2 ;;
    --from) from=$2 ;;
    --version) wanted_version=$2 ;;
    --channel) wanted_channel=$2 ;;
    --target) wanted_target=$2 ;;
    --provenance) provenance=$2 ;;
    *) misuse "unknown option $1" ;;
  esac
  case $2 in '' | --*) misuse "$1 needs a value" ;; esac
}

# ---- Messages, lists, files and versions. These read only their arguments, and set nothing.

say() { printf '%s\n' "$1"; }
warn() { printf 'warning: %s\n' "$1" >&2; }
fail() { printf 'error: %s\n' "$1" >&2; exit 1; }
misuse() { printf 'error: %s (see --help)\n' "$1" >&2; exit 2; }
have() { command -v "$1" >/dev/null 2>&1; }
holds() { case $NEWLINE$1$NEWLINE in *"$NEWLINE$2$NEWLINE"*) ;; *) return 1 ;; esac; }
commas() { joined=''; for item in $1; do joined=${joined:+$joined, }$item; done; say "$joined"; }
quoted() { case $1 in *\'*) say "'$(say "$1" | sed "s/'/'\\\\''/g")'" ;; *) say "'$1'" ;; esac; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
# shellcheck disable=SC3013 # every shell has -ef
is_same() { [ "$1" -ef "$2" ]; }
for_version() { say "$1" | sed "s/{version}/$2/g"; }
is_version() { case $1 in '' | [!0-9]* | *[!0-9a-z.-]* | *..*) return 1 ;; esac; }

# Keeps only plain ASCII of its input, so that a server's text cannot steer the terminal.
printable() { tr -cd '\n -~'; }

# Should expr itself fail, the answer is yes, which is the one that refuses.
is_older() { ! expr "v$(sortable "$1")" \>= "v$(sortable "$2")" >/dev/null; }

# Pads a version so that text order is version order.
sortable() (
  numbers=${1%%[!0-9.]*}
  suffix=${1#"$numbers"}
  case $suffix in *dev*) phase=0 ;; *rc*) phase=3 ;; *b*) phase=2 ;; *a*) phase=1 ;; *) phase=4 ;; esac
  numbers=${numbers%.}.
  for _ in 1 2 3 4 5 6 7 8; do
    printf '%18s' "${numbers%%.*}"
    numbers=${numbers#*.}
  done | tr ' ' 0
  printf '%s%18s' "$phase" "${suffix##*[!0-9]}" | tr ' ' 0
)

# ---- Which build fits this machine

# Loads the best build for this machine. Reads wanted_target. Sets chosen_target and the build.
choose_build() {
  if [ -n "$wanted_target" ]; then
    chosen_target=$wanted_target
    load_build "$chosen_target" || misuse "this installer has no build '$wanted_target', only $(commas "$TARGETS")"
    return
  fi
  detect_platform
  too_new=''
  for cpu in $usable_cpus; do
    for chosen_target in $TARGETS; do
      load_build "$chosen_target"
      if [ "$build_os $build_cpu" = "$os $cpu" ] && libc_fits; then return; fi
    done
  done
  fail "$NAME $VERSION has no build for $os ${usable_cpus%%"$NEWLINE"*}${libc:+ with $libc}${glibc_version:+ $glibc_version}$too_new.
There are builds for $(commas "$TARGETS"); --target picks one."
}

# Reads libc, glibc_version, chosen_target and the build. Sets too_new, a remark for a refusal.
libc_fits() {
  [ -z "$build_libc" ] || [ "$build_libc" = "$libc" ] || return 1
  if [ -n "$build_min_glibc" ] && is_older "$glibc_version" "$build_min_glibc"; then
    too_new=" ($chosen_target needs glibc $build_min_glibc)"
    return 1
  fi
}

# Sets os, usable_cpus (the best first), libc and glibc_version.
detect_platform() {
  libc='' glibc_version=''
  os=$(uname -s) usable_cpus=$(uname -m)
  case $usable_cpus in
    x86_64 | amd64) usable_cpus=x64 ;;
    aarch64) usable_cpus=arm64 ;;
    i?86) usable_cpus=x86 ;;
    armv7* | armv8l) usable_cpus=armv7 ;;
  esac
  case $os in
    Darwin) os=macos; detect_mac ;;
    Linux) os=linux; detect_linux ;;
    MINGW* | MSYS* | CYGWIN*) fail "on Windows, run this in PowerShell: irm $(own_url "$VERSION")/install.ps1 | iex" ;;
    *) os=$(say "$os" | tr '[:upper:]' '[:lower:]') ;;
  esac
}

# Reads and adds to usable_cpus.
detect_mac() {
  # Under Rosetta, uname says Intel.
  if [ "$(PATH=$PATH:/usr/sbin sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then usable_cpus=arm64; fi
  usable_cpus=$usable_cpus${NEWLINE}universal
  if arch -x86_64 /usr/bin/true 2>/dev/null; then usable_cpus=$usable_cpus${NEWLINE}x64; fi
}

# Reads and corrects usable_cpus. Sets libc and glibc_version.
detect_linux() {
  # A 64-bit kernel may run a 32-bit system. An ELF file's fifth byte is 1 if it is 32-bit.
  case $usable_cpus:$(getconf LONG_BIT 2>/dev/null || od -An -tx1 -j4 -N1 /bin/sh 2>/dev/null) in
    x64:32 | x64:*01) usable_cpus=x86 ;;
    arm64:32 | arm64:*01) usable_cpus=armv7 ;;
  esac
  case $(ldd --version 2>&1) in *musl*) libc=musl; return ;; esac
  # Without getconf, ask the library itself: run as a program, it prints its version.
  glibc_version=$(getconf GNU_LIBC_VERSION 2>/dev/null) || glibc_version=$(
    set +f
    for file in /lib*/libc.so.6 /lib/*/libc.so.6; do "$file"; done 2>/dev/null | sed -n '1s/.*version \([0-9.]*[0-9]\).*/\1/p'
  )
  glibc_version=${glibc_version#glibc }
  libc=${glibc_version:+glibc}
}

# ---- Downloads

SMALL_FILE=4194304
RETURN=$(printf '\r')

# own_url VERSION: prints where its files are.
own_url() { for_version "${URLS%%"$NEWLINE"*}" "$1"; }

# is_secure URL: HTTPS, or HTTP that never leaves this machine.
is_secure() {
  case $1 in https://?*) return ;; esac
  say "$1" | grep -Eq '^http://(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?(/|$)'
}

# from_any SOURCES STEP: runs the step in a subshell for each source, until one serves good files. Sets source.
from_any() {
  for source in $1; do
    if ("$2"); then return; fi
  done
  return 1
}

# fetch NAME LIMIT: copies a file to the work folder. Reads source and work. Sets problem.
fetch() {
  case $source in
    *://*) download "${source%/}/$1" "$work/$1" $(($2 + 1)) 3 || return 1 ;;
    *) problem=$({ head -c $(($2 + 1)) <"$source/$1" >"$work/$1"; } 2>&1) || { problem=${problem##*: }; return 1; } ;;
  esac
  problem="it is larger than $2 bytes"
  [ $(($(wc -c <"$work/$1"))) -le "$2" ]
}

# need NAME LIMIT: as fetch, but a problem ends the script.
need() { fetch "$1" "$2" || fail "cannot get ${source%/}/$1: $problem"; }

# download URL FILE LIMIT TRIES: follows redirects itself, so as to judge each one. Sets address and problem.
download() {
  have curl || have wget || fail 'neither curl nor wget is installed; install one, or use --from with a folder'
  address=$1 failures=0
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    code='' cause='' broke_off=''
    # shellcheck disable=SC2094 # request only watches the file's size
    for line in $({ { request "$address" "$2" || echo FAILED >&2; } | head -c "$3" >"$2" || echo FAILED; } 2>&1); do
      read_reply "${line%"$RETURN"}" || return 1
    done
    case $code in
      30[12378]) problem='too many redirects'; continue ;;
      200)
        # A file that was cut off at the limit is for the caller to refuse.
        if [ -z "$broke_off" ] || [ $(($(wc -c <"$2"))) = "$3" ]; then return; fi
        problem="the download broke off${cause:+ ($cause)}"
        ;;
      '') problem="no answer${cause:+ ($cause)}" ;;
      408 | 429 | 5??) problem="HTTP $code" ;;
      *) problem="HTTP $code"; return 1 ;;
    esac
    failures=$((failures + 1)) address=$1
    [ "$failures" -lt "$4" ] || return 1
    sleep 1
  done
  return 1
}

# read_reply LINE: takes in one line of the downloader's log. Sets code, cause and broke_off.
read_reply() {
  case $1 in
    '< HTTP/'* | '  HTTP/'*) code=${1#*HTTP/* }; code=${code%%[!0-9]*} ;;
    [\<\ ]' '[Ll][Oo][Cc][Aa][Tt][Ii][Oo][Nn]:*) location=${1#*:} && redirect "${location#"${location%%[![:space:]]*}"}" ;;
    curl:* | wget:* | head:* | ERROR:* | *'... failed: '* | *'Read error'*) cause=$(say "$1" | printable) ;;
    FAILED) broke_off=yes ;;
  esac
}

# request URL FILE: writes the body to stdout, as a confined curl cannot write files, and the headers to
# stderr. Gives up when less than 100 bytes a second reach the file. Reads timeout.
request() {
  if have curl; then
    curl --silent --show-error --globoff --no-location --verbose \
      --connect-timeout "$timeout" --speed-time "$timeout" --speed-limit 100 "$1"
    return
  fi
  if wget --version >/dev/null 2>&1; then
    https_proxy=${https_proxy:-${HTTPS_PROXY:-}} wget -S -T "$timeout" -O - --tries=1 --max-redirect=0 --progress=dot:giga "$1" &
  else
    # BusyBox cannot be kept from following redirects. They are judged afterwards, before any byte is used.
    wget -q -S -O - "$1" &
  fi
  wget_id=$!
  (exec >/dev/null 2>&1 && stop_if_slow "$wget_id" "$2") &
  wait "$wget_id"
  wget_status=$?
  kill $!
  [ "$wget_status" -le 128 ] || say 'wget: too slow' >&2
  return "$wget_status"
}

# stop_if_slow PID FILE: ends the process when the file all but stops growing, since wget has no such
# option. Reads timeout.
stop_if_slow() {
  since=$(date +%s) size_then=0
  while sleep 1 && kill -0 "$1" && now=$(date +%s); do
    [ $((now - since)) -gt "$timeout" ] || continue
    size_now=$(wc -c <"$2")
    [ $((size_now - size_then)) -ge $((100 * timeout)) ] || kill "$1"
    since=$now size_then=$size_now
  done
}

# redirect LOCATION: fails if it leads to plain HTTP. Reads and sets address. Sets problem.
redirect() {
  scheme=${address%%://*} host=${address#*://}
  case $1 in
    //*) address=$scheme:$1 ;;
    /*) address=$scheme://${host%%/*}$1 ;;
    *://*) address=$1 ;;
    *) address=${address%/*}/$1 ;;
  esac
  problem='it redirects to plain HTTP'
  case $scheme:$address in https:http:*) return 1 ;; esac
  is_secure "$address"
}

# ---- Checks

# report CHECK RESULT
report() { printf '  %-11s %s\n' "$1" "$2"; }

# Prints the SHA-256 of its input. openssl is the fastest.
sha256_of() {
  sum=$(if have openssl; then openssl dgst -sha256 -r; elif have sha256sum; then sha256sum; else shasum -a 256; fi)
  say "${sum%% *}"
}

# check_listed NAME DIGEST: SHA256SUMS must give this file exactly one digest, and this one. Reads work and source.
check_listed() {
  listed='' matches=$(grep -aF -e "  $1" -e " *$1" "$work/SHA256SUMS")
  for line in $matches; do
    case ${line#* ?} in "$1" | "$1$RETURN") ;; *) continue ;; esac
    [ -z "$listed" ] || fail "SHA256SUMS from $source lists $1 twice"
    listed=$(say "${line%% *}" | printable | tr A-F a-f)
  done
  [ -n "$listed" ] || fail "SHA256SUMS from $source does not list $1"
  [ "$listed" = "$2" ] || fail "checksum mismatch: SHA256SUMS from $source gives $1 another digest"
}

# unchecked CHECK REASON: says so, or refuses where checks are required. Reads provenance.
unchecked() {
  [ "$provenance" != require ] || fail "--provenance require: cannot check the $1: $2"
  report "$1" "not checked: $2"
}

# Ends the script unless a trusted key signed SHA256SUMS, or nothing can check that. Reads source.
check_signature() {
  if [ -z "$KEY_IDS" ]; then report signature 'not checked: this project does not sign with a key'; return; fi
  if ! have openssl; then unchecked signature 'openssl is not installed'; return; fi
  need SHA256SUMS.sig "$SMALL_FILE"
  for key in $KEY_IDS; do
    if signed_by "$key" SHA256SUMS.sig; then return; fi
  done
  # While a project changes keys, each further key has a file of its own.
  for key in $KEY_IDS; do
    if fetch "SHA256SUMS.$key.sig" "$SMALL_FILE" && signed_by "$key" "SHA256SUMS.$key.sig"; then return; fi
  done
  fail "the signature of SHA256SUMS from $source is not by a key that this installer trusts"
}

# signed_by KEY-ID SIGNATURE: reads work. Sets passed if it holds.
signed_by() {
  public_key "$1" >"$work/key.pem" &&
    openssl dgst -sha256 -verify "$work/key.pem" -signature "$work/$2" "$work/SHA256SUMS" >/dev/null 2>&1 &&
    passed=yes && report signature "verified with key $1"
}

# check_provenance VERSION: ends the script unless the trusted workflow attested SHA256SUMS, or nothing can
# check that. Reads source and work. Sets bundle, owner_and_name and signed_ref, and passed if it holds.
check_provenance() {
  verifier=$(find_verifier)
  if [ -z "$verifier" ]; then unchecked provenance 'it takes a recent gh, cosign or relkit'; return; fi
  need provenance.sigstore.json "$SMALL_FILE"
  bundle=$work/provenance.sigstore.json owner_and_name=${REPOSITORY#*://*/} signed_ref=$(for_version "$REF_PATTERN" "$1")
  if ! "verify_with_$verifier" >"$work/verifier.log" 2>&1 </dev/null; then
    tail -n 8 "$work/verifier.log" | printable | sed '/^$/d; s/^/    /' >&2
    fail "$verifier did not accept the provenance from $source as that of $WORKFLOW on $signed_ref.
If this machine is offline, set HELLO_TRUSTED_ROOT to a Sigstore trusted root."
  fi
  passed=yes
  report provenance "verified by $verifier: $WORKFLOW on $signed_ref"
}

# Prints the first verifier on this machine. Older versions, and other programs of the same name, lack these options.
find_verifier() {
  if gh attestation verify --help 2>&1 | grep -q -e --source-ref; then echo gh; return; fi
  if cosign verify-blob-attestation --help 2>&1 | grep -q -e --trusted-root; then echo cosign; return; fi
  if relkit verify --help 2>&1 | grep -q -e --signer-workflow; then echo relkit; fi
}

# Prints the roots in trusted_root, one a line, as gh reads them. cosign reads only one, and gh puts Sigstore's own first.
roots() {
  case $(head -n 1 <"$trusted_root") in *'}'*) cat ;; *) tr -d '\r\n' ;; esac <"$trusted_root" | grep -o '{.*}'
}

# Reads work, bundle, owner_and_name, signed_ref and trusted_root.
verify_with_gh() {
  [ -z "$trusted_root" ] || { roots >"$work/roots"; set -- --custom-trusted-root "$work/roots"; }
  gh attestation verify "$work/SHA256SUMS" --bundle "$bundle" --hostname github.com --repo "$owner_and_name" \
    --cert-identity "$REPOSITORY/$WORKFLOW@$signed_ref" --source-ref "$signed_ref" --cert-oidc-issuer "$ISSUER" "$@"
}

# Reads work, bundle, owner_and_name, signed_ref and trusted_root.
verify_with_cosign() {
  [ -z "$trusted_root" ] || { roots | head -n 1 >"$work/roots"; set -- --trusted-root "$work/roots"; }
  if grep -q signedTimestamp "$bundle"; then set -- "$@" --use-signed-timestamps; fi
  cosign verify-blob-attestation --bundle "$bundle" --new-bundle-format --type slsaprovenance1 \
    --certificate-identity "$REPOSITORY/$WORKFLOW@$signed_ref" --certificate-oidc-issuer "$ISSUER" \
    --certificate-github-workflow-repository "$owner_and_name" --certificate-github-workflow-ref "$signed_ref" "$@" "$work/SHA256SUMS" &&
    is_slsa_provenance
}

# cosign accepts any kind of statement, whatever --type says. Reads bundle.
is_slsa_provenance() {
  payload=$(tr -d ' \t\r\n' <"$bundle" | grep -ao '[{,]"payload":"[^"]*' | tr -d '\134')
  kinds=$(say "${payload##*\"}" | if have openssl; then openssl base64 -d -A; else base64 -d; fi |
    tr -d ' \t\r\n' | grep -ao '"predicateType":"[^"]*"')
  [ "$kinds" = '"predicateType":"https://slsa.dev/provenance/v1"' ] || { say 'the statement is not SLSA provenance'; return 1; }
}

# Reads work, bundle, signed_ref and trusted_root.
verify_with_relkit() {
  [ -z "$trusted_root" ] || set -- --trusted-root "$trusted_root"
  relkit verify "sha256:$(sha256_of <"$work/SHA256SUMS")" --bundle "$bundle" --repo "$REPOSITORY" \
    --signer-workflow "$REPOSITORY/$WORKFLOW@$signed_ref" --source-ref "$signed_ref" --issuer "$ISSUER" "$@"
}

# ---- The folder, and one run at a time in it

# Makes dir absolute and plain. Under sudo, the caller's home is left alone.
# Reads action. Sets dir, receipt and home.
choose_folder() {
  home=${HOME:-}
  # shellcheck disable=SC3067 # every shell has -O
  if [ -n "${SUDO_USER:-}" ] && [ ! -O "$home" ]; then home=''; fi
  if [ -z "$dir" ] && [ "$action" != install ] && have "$UPDATER"; then
    dir=$(dirname -- "$(command -v "$UPDATER")")
  fi
  case $dir in
    '' | \~/*)
      [ -n "$home" ] || home=$(getent passwd "$(id -u)" 2>/dev/null | cut -d : -f 6)
      [ -n "$home" ] || misuse 'there is no home folder; choose a folder with --dir'
      dir=${dir#\~/}
      dir=$home/${dir:-.local/bin}
      ;;
    /*) ;;
    *) dir=$PWD/$dir ;;
  esac
  while :; do
    case $dir in
      *//*) dir=${dir%%//*}/${dir#*//} ;;
      */./*) dir=${dir%%/./*}/${dir#*/./} ;;
      ?*/ | ?*/.) dir=${dir%/*} ;;
      */../* | */..)
        dir=$dir/ && up=${dir%%/../*}/..
        dir=$(cd -P "$up" 2>/dev/null && pwd -P)/${dir#*/../} || misuse "there is no folder $up"
        ;;
      *) break ;;
    esac
  done
  receipt=$dir/.$NAME-receipt
}

# Waits until no other run uses dir, then reads the receipt. A run puts down a file of its own and only
# then looks for others, so two never both go on, and nobody has to break a shared lock.
# Reads dir and timeout. Sets lock.
lock_folder() {
  [ -z "$lock" ] || return 0
  lock=$dir/.$NAME-install.$$.locked waited=0
  while :; do
    # Where this fails nothing can be installed, but a full disk must not stop an uninstall.
    { make_folder "$dir" && (set -C && true >"$lock"); } 2>/dev/null
    rival=$(other_runs "$dir")
    [ -n "$rival" ] || break
    rm -f -- "$lock"
    [ "$waited" -lt "$timeout" ] || fail "another installer of $NAME is at work in $dir; try again when it has ended.
If none is running, delete $(commas "$rival")"
    [ "$waited" != 0 ] || say "Waiting for another installer of $NAME"
    waited=$((waited + 1))
    sleep 1
  done
  read_receipt
}

# other_runs FOLDER: prints the locks and work folders of live runs, and deletes those of killed ones.
# The installer that started this one does not count.
other_runs() (
  set +f
  for entry in "$1/.$NAME-install".*.??????; do
    case $entry in *".$$.locked" | *".$PPID."?????? | *'.??????') continue ;; esac
    owner=${entry%.*} && owner=${owner##*.}
    if [ "$owner" != $$ ] && is_running "$owner"; then say "$entry"; else rm -rf -- "$entry"; fi
  done 2>/dev/null
)

# is_running PID: also true of another user's process, which this one is not permitted to signal.
is_running() { case $(kill -0 "$1" 2>&1) in '' | *[Pp]ermi*) ;; *) return 1 ;; esac; }

# make_work_folder PARENT OPTION: replaces the work folder by a new one. Sets work.
make_work_folder() {
  [ -z "$work" ] || rm -rf -- "$work"
  make_folder "$1" 2>/dev/null
  work=$(mktemp -d "$1/.$NAME-install.$$.XXXXXX" 2>/dev/null) || fail "cannot write to $1; choose another folder with $2"
}

# make_folder FOLDER: makes it and its parents. Adds each to made_folders, the deepest first.
make_folder() {
  [ ! -d "$1/" ] || return 0
  case $1 in */*) ;; *) return 1 ;; esac
  make_folder "${1%/*}" && mkdir -- "$1" && made_folders=$1$NEWLINE$made_folders
}

# remove_empty FOLDERS
remove_empty() { for folder in $1; do rmdir -- "$folder" 2>/dev/null; done; }

# Removes what this run has not put to use. Reads and empties work, drafts, lock and made_folders.
clean_up() {
  # shellcheck disable=SC2086 # drafts is a list
  [ -z "$work$drafts$lock" ] || rm -rf -- ${work:+"$work"} $drafts ${lock:+"$lock"} 2>/dev/null
  remove_empty "$made_folders"
  work='' drafts='' lock='' made_folders=''
}

# ---- The receipt, and the user's own files

# recorded KEY: prints the key's values. Reads receipt.
recorded() { [ ! -f "$receipt" ] || sed -n "s/^$1 //p" "$receipt"; }

# record KEY VALUES: prints a line of a receipt for each value.
record() { for value in $2; do printf '%s %s\n' "$1" "$value" || return 1; done; }

# Refuses a receipt that this script does not understand. Reads receipt. May respell dir.
read_receipt() {
  exists "$receipt" || return 0
  case $(recorded schema) in
    1) ;;
    '' | *[!0-9]*) fail "$receipt is damaged; delete it, and install again" ;;
    *) fail "$receipt is from a later installer, so nothing was changed; use that one, or $dir/$UPDATER" ;;
  esac
  # A link gives a folder several names, and the PATH lines hold the one that it was installed under.
  if is_same "$(recorded dir)" "$dir"; then dir=$(recorded dir); fi
}

# Finds out what earlier runs installed. Reads dir and receipt. Sets old_files and old_digests.
load_old_files() {
  old_files='' old_digests=$(recorded sha256)
  for file in $(recorded file); do
    case $file in /*) ;; *) file=$dir/${file#./} ;; esac
    holds "$old_files" "$file" || old_files=$old_files$NEWLINE$file
  done
  [ -z "$old_digests$(recorded unfinished)" ] || return 0
  # The first installers recorded no digests.
  for file in $old_files; do
    # They wrote the receipt last, so a newer file is the user's.
    # shellcheck disable=SC3013 # every shell has -nt
    [ ! "$file" -nt "$receipt" ] || continue
    [ ! -f "$file" ] || old_digests=$old_digests$NEWLINE$(sha256_of <"$file")
  done
}

# Prints the new receipt. Reads the options, dir, placed_files, new_digests, profiles, new_profiles
# and made_folders.
print_receipt() {
  to_follow=$wanted_channel
  if [ -n "$wanted_version" ] || [ "$action" = update ]; then to_follow=${to_follow:-$(recorded channel)}; fi
  record schema 1 && record version "$VERSION" && record dir "$dir" && record channel "$to_follow" &&
    record target "$wanted_target" && record modify-path "$modify_path" &&
    { [ "$provenance" != require ] || record provenance require; } &&
    record file "$placed_files" && record sha256 "$new_digests" &&
    record profile "$profiles" && record profile "$(recorded profile)" &&
    record new-profile "$new_profiles" && record new-profile "$(recorded new-profile)" &&
    record folder "$made_folders" && record folder "$(recorded folder)"
}

# print_unfinished RECEIPT: prints the receipt that holds while files change. It owns the old files too,
# so that the next run can finish after a kill. Reads receipt and old_digests.
print_unfinished() {
  cat -- "$1" && record unfinished yes && record file "$(recorded file)" && record sha256 "$old_digests"
}

# is_users FILE: whether something is there that no installer put there. Reads old_digests.
is_users() {
  exists "$1" || return 1
  if [ -L "$1" ] || [ ! -f "$1" ]; then return 0; fi
  found_digest=$(sha256_of 2>/dev/null <"$1")
  ! holds "$old_digests" "${found_digest:-unreadable}"
}

# beside FILE SUFFIX: prints a name in the file's folder that PATH, man and completion loaders pass over.
beside() { say "${1%/*}/.${1##*/}.$2"; }

# backups_of FILE: prints them, the oldest first. They are found by name, as an earlier installer would
# drop them from the receipt.
backups_of() (
  stem=$(beside "$1" "before-$NAME")
  set +f
  for backup in "$stem".[1-9] "$stem".[1-9][0-9]; do ! exists "$backup" || say "$backup"; done
)

# back_up FILE: keeps a file of the user's under a second name, so that it can be replaced in one rename.
back_up() {
  is_users "$1" || return 0
  backup=$(backups_of "$1" | tail -n 1)
  if ! is_same "$1" "$backup"; then
    number=${backup##*.}
    backup=$(beside "$1" "before-$NAME.$((${number:-0} + 1))")
    duplicate "$1" "$backup" || return 1
  fi
  warn "$1 is not from this installer. It is kept as $backup, and an uninstall brings it back"
}

# duplicate FILE NEW-NAME: by a hard link where possible, which needs no room and keeps all attributes.
duplicate() {
  ! exists "$2" || return 1
  if [ ! -L "$1" ] && ln -- "$1" "$2" 2>/dev/null; then return; fi
  cp -pP -- "$1" "$2" || { rm -f -- "$2"; return 1; }
}

# take_back FILE [OTHER]: removes an installed file, and the other in the same step, or brings back what
# it replaced. A file that the user put there since is left.
take_back() {
  backup=$(backups_of "$1" | tail -n 1)
  if is_users "$1"; then
    warn "left $1, which is not the file that was installed"
  elif [ -n "$backup" ]; then
    mv -f -- "$backup" "$1" || fail "cannot move $backup back to $1"
    say "Brought back your $1"
  else
    rm -f -- "$@" || fail "cannot remove $1"
  fi
  for backup in $(backups_of "$1"); do warn "an earlier file of yours stays in $backup"; done
}

# ---- Installing and removing files

# Unpacks the archive. Reads work, dir and the build. Sets stage, the folder that holds the programs.
unpack() {
  stage=$work/files/$archive_folder
  mkdir "$work/files" "$work/old" && case $archive_format in
    zip) unzip -q "$work/$archive" -d "$work/files" ;;
    *) (cd "$work/files" && tar -xzof -) <"$work/$archive" ;;
  esac
}

# Writes every file on its destination's disk, and only then renames any into place.
# Reads work, stage, dir, receipt and old_files. Empties made_folders, which the receipt now lists.
place_files() {
  load_old_files
  stage_programs
  stage_extras
  plan_path
  { print_receipt >"$work/finished" && print_unfinished "$work/finished" >"$work/unfinished"; } ||
    fail "cannot write $receipt"
  switch_programs
  made_folders=''
  for file in $staged_extras; do
    { back_up "$file" && mv -f -- "$(beside "$file" "$NAME-new")" "$file"; } || warn "cannot write $file"
  done
  for file in $old_files; do is_placed "$file" || take_back "$file"; done
  mv -f -- "$work/finished" "$receipt" || fail "cannot write $receipt"
}

# Readies the programs and this script, which never replaces a later release's.
# Reads work, stage, dir and programs. Sets staged_programs, placed_files and new_digests.
stage_programs() {
  staged_programs=$programs placed_files=./$UPDATER new_digests=''
  kept_version=$(version_of "$dir/$UPDATER")
  if [ -n "$kept_version" ] && is_older "$VERSION" "$kept_version" && ! is_users "$dir/$UPDATER"; then
    new_digests=$(sha256_of <"$dir/$UPDATER")
  else
    mv -f -- "$work/install.sh" "$stage/$UPDATER"
    staged_programs=$UPDATER$NEWLINE$programs
  fi
  for program in $programs; do placed_files=$placed_files$NEWLINE./$program; done
  for program in $staged_programs; do
    if [ -d "$dir/$program" ] || ! chmod 755 "$stage/$program"; then fail "cannot write $dir/$program"; fi
    new_digests=$new_digests$NEWLINE$(sha256_of <"$stage/$program")
  done
}

# Man pages and completions go to the share folder beside a bin folder, or else to the user's own.
# Reads dir and home. Sets share, which is empty if there is none.
choose_share() {
  share=${home:+${XDG_DATA_HOME:-$home/.local/share}}
  case $dir in /bin | "$home/bin" | "$home/.local/bin") ;; */bin) share=${dir%/bin}/share ;; esac
}

# Copies each man page and completion to a draft beside its place.
# Reads stage and extras. Sets staged_extras. Adds to drafts, placed_files and new_digests.
stage_extras() {
  staged_extras=''
  choose_share
  for extra in ${share:+$extras}; do
    file=$share/${extra#*:} && draft=$(beside "$file" "$NAME-new")
    drafts=$drafts$NEWLINE$draft
    if { [ ! -d "$file" ] && make_folder "${file%/*}" && rm -f -- "$draft" &&
      cp -- "$stage/${extra%:*}" "$draft" && chmod 644 "$draft"; } 2>/dev/null; then
      staged_extras=$staged_extras$NEWLINE$file
      placed_files=$placed_files$NEWLINE$file
      new_digests=$new_digests$NEWLINE$(sha256_of <"$draft")
    else
      warn "cannot write $file"
    fi
  done
}

# Replaces all the programs or none. Reads work, stage, dir, receipt and staged_programs.
switch_programs() {
  for name in $staged_programs "${receipt##*/}"; do
    ! exists "$dir/$name" || duplicate "$dir/$name" "$work/old/$name" || fail "cannot replace $dir/$name"
  done
  for name in $staged_programs; do back_up "$dir/$name" || fail "cannot keep your $dir/$name aside"; done
  (
    trap '' HUP INT TERM
    # shellcheck disable=SC2086 # staged_programs is a list
    mv -f -- "$work/unfinished" "$receipt" && cd -- "$stage" && mv -f -- $staged_programs "$dir/" && exit
    for name in $staged_programs "${receipt##*/}"; do
      if exists "$work/old/$name"; then mv -f -- "$work/old/$name" "$dir/"; else rm -f -- "$dir/$name"; fi
      backup=$(backups_of "$dir/$name" | tail -n 1)
      if [ ! -L "$dir/$name" ] && is_same "$backup" "$dir/$name"; then rm -f -- "$backup"; fi
    done 2>/dev/null
    exit 1
  ) || fail "cannot replace the programs in $dir; the old ones stay"
}

# is_placed FILE: by identity, as the old receipt may spell its path otherwise. Reads dir and placed_files.
is_placed() (cd -- "$dir" && for placed in $placed_files; do is_same "$1" "$placed" && exit 0; done)

# The updater and the receipt go last, so an uninstall that was stopped can be run again.
# Reads dir, receipt, old_files and made_folders. Adds to drafts.
uninstall() {
  installed_version=$(recorded version) old_folders=$(recorded folder)
  load_old_files
  draft=$receipt.new drafts=$drafts$NEWLINE$receipt.new
  { rm -f -- "$draft" && print_unfinished "$receipt" >"$draft" && mv -f -- "$draft" "$receipt"; } 2>/dev/null
  for file in $old_files; do
    rm -f -- "$(beside "$file" "$NAME-new")" 2>/dev/null
    [ "$file" = "$dir/$UPDATER" ] || take_back "$file"
  done
  restore_profiles
  remove_empty "$old_folders"
  take_back "$dir/$UPDATER" "$receipt"
  rm -f -- "$receipt" || fail "cannot remove $receipt"
  clean_up
  remove_empty "$old_folders"
  say "Removed $NAME $installed_version from $dir"
}

# ---- PATH

# Whether PATH has dir.
on_path() { case :$PATH: in *:"$dir":* | *:"$dir"/:*) ;; *) return 1 ;; esac; }

# path_line FILE: prints the line that adds dir to PATH, for that start-up file.
path_line() {
  case $1 in
    *.fish)
      entry=\'$(say "$dir" | sed "s/[\\\\']/\\\\&/g")\'
      say "contains -- $entry \$PATH; or set -gx PATH $entry \$PATH # added by the $NAME installer"
      ;;
    *)
      entry=$(quoted "$dir")
      say "case :\$PATH: in *:$entry:*) ;; *) export PATH=$entry:\"\$PATH\" ;; esac # added by the $NAME installer"
      ;;
  esac
}

# Prints the start-up files of the login shell, and of other shells that have been set up. Reads home.
startup_files() {
  login=${SHELL:-sh} zshrc=${ZDOTDIR:-$home}/.zshrc fish=${XDG_CONFIG_HOME:-$home/.config}/fish
  for file in .bash_profile .bash_login .bashrc; do
    [ ! -f "$home/$file" ] || say "$home/$file"
  done
  case ${login##*/} in zsh | fish) [ ! -f "$home/.profile" ] || say "$home/.profile" ;; *) say "$home/.profile" ;; esac
  if [ "${login##*/}" = zsh ] || [ -f "$zshrc" ]; then say "$zshrc"; fi
  if [ "${login##*/}" = fish ] || [ -d "$fish" ]; then say "$fish/conf.d/$NAME-path.fish"; fi
}

# Reads dir, home and modify_path. Sets profiles to the start-up files that lack the line, new_profiles to
# those of them that do not exist, and has_line if one has it.
plan_path() {
  profiles='' new_profiles='' has_line=''
  case $dir in *:*) return ;; esac
  if on_path || [ "$modify_path" = no ] || [ -n "${GITHUB_PATH:-}" ] || [ -z "$home" ]; then return; fi
  for file in $(startup_files); do
    if grep -qsxF -e "$(path_line "$file")" "$file"; then has_line=yes; continue; fi
    make_folder "${file%/*}" 2>/dev/null
    profiles=$profiles$NEWLINE$file
    exists "$file" || new_profiles=$new_profiles$NEWLINE$file
  done
}

# append_line FILE LINE: whole or not at all. Appending keeps the file's links, owner and mode.
append_line() {
  old_size=0 is_new=yes
  if exists "$1"; then is_new=''; fi
  if [ -e "$1" ]; then old_size=$(wc -c <"$1") || return 1; fi
  # A last line may lack its line break.
  unended=$(tail -c 1 "$1")
  if (say "${unended:+$NEWLINE}$2" >>"$1"); then return; fi
  # A full disk may have taken half the line.
  if [ -n "$is_new" ]; then rm -f -- "$1"; else dd if=/dev/null of="$1" bs=1 seek=$((old_size)); fi
  return 1
}

# Adds dir to PATH as planned, and says how to run the program. Reads dir, programs, modify_path and
# profiles. Reads and sets has_line.
add_to_path() {
  for file in $profiles; do
    if append_line "$file" "$(path_line "$file")" 2>/dev/null; then
      has_line=yes
      say "Added it to PATH in $file"
    else
      warn "cannot add it to PATH in $file"
    fi
  done
  if on_path; then
    :
  elif [ -n "${GITHUB_PATH:-}" ] && [ "$modify_path" != no ]; then
    grep -qsxF -e "$dir" "$GITHUB_PATH" || append_line "$GITHUB_PATH" "$dir" 2>/dev/null ||
      fail "cannot write $GITHUB_PATH"
    say 'Added it to PATH for the next steps of this job'
  elif [ -n "$has_line" ]; then
    say "Open a new terminal to use it, or run: export PATH=$(quoted "$dir"):\"\$PATH\""
  else
    say "That folder is not on PATH. Add it, or run $(quoted "$dir/${programs%%"$NEWLINE"*}")"
  fi
  for program in $programs; do
    found=$(command -v "$program")
    case $found in /*) is_same "$found" "$dir/$program" || warn "$found comes first on PATH, and shadows the new $program" ;; esac
  done
}

# Takes the line out of each start-up file that the receipt lists, and removes those made for it alone.
restore_profiles() {
  for profile in $(recorded profile); do
    remove_line "$profile" "$(path_line "$profile")" ||
      warn "cannot edit $profile; remove the line that ends with 'added by the $NAME installer'"
    if [ ! -s "$profile" ] && [ ! -L "$profile" ] && holds "$(recorded new-profile)" "$profile"; then rm -f -- "$profile"; fi
  done
}

# remove_line FILE LINE: whole or not at all, keeping the file's mode and any link to it. Adds to drafts.
remove_line() {
  grep -qsxF -e "$2" "$1" || return 0
  real_file=$1
  [ ! -L "$1" ] || real_file=$(readlink -f "$1") || return 1
  draft=$(beside "$real_file" "$NAME-new")
  drafts=$drafts$NEWLINE$draft
  [ -w "$real_file" ] && rm -f -- "$draft" && cp -p -- "$real_file" "$draft" &&
    { grep -avxF -e "$2" "$real_file" || [ $? = 1 ]; } >"$draft" && mv -f -- "$draft" "$real_file"
}

# ---- Other releases

# version_of FILE: prints the version that an installer of this project names in its second line.
version_of() {
  [ -f "$1" ] || return 0
  line=$(head -n 2 <"$1" | tail -n +2 | head -c 1000 | tr -d '\000')
  line=${line#"# release: $NAME "}
  if is_version "${line%% *}" && [ "${line#* }" = "$REPOSITORY" ]; then say "${line%% *}"; fi
}

# Gets the installer that was asked for and, unless nothing will run it, proves that this project signed it.
# Reads source, work, dir, wanted_version and provenance. Sets offered_version and passed.
fetch_installer() {
  need install.sh "$SMALL_FILE"
  offered_version=$(version_of "$work/install.sh")
  [ -n "$offered_version" ] || fail "install.sh from $source is not an installer of $NAME ($REPOSITORY)"
  [ "$offered_version" = "${wanted_version:-$offered_version}" ] ||
    fail "install.sh from $source is for version $offered_version, not $wanted_version"
  if [ "$offered_version" = "$VERSION" ] || is_current; then return; fi
  say "Checking the installer of $NAME $offered_version"
  need SHA256SUMS "$SMALL_FILE"
  passed=''
  check_signature
  if [ "$provenance" != skip ] || [ -z "$passed" ]; then check_provenance "$offered_version"; fi
  [ -n "$passed" ] || fail "nothing on this machine can check the installer of $NAME $offered_version, so it was not run.
Install a verifier named above, or trust the download and run:
  curl -fsSL $(own_url "$offered_version")/install.sh | sh -s -- --dir $(quoted "$dir")"
  check_listed install.sh "$(sha256_of <"$work/install.sh")"
}

# Whether an update has nothing to do. Reads the options, offered_version, installed_version and followed_channel.
is_current() {
  [ "$action" = update ] && [ -z "$wanted_version" ] && [ "$offered_version" = "$installed_version" ] &&
    [ "${wanted_channel:-$followed_channel}" = "$followed_channel" ] && [ -z "$(recorded unfinished)" ]
}

# Runs the installer of the release asked for, and returns only if that is this script's own.
# Reads the options, dir and work. Sets installed_version, followed_channel and offered_version.
hand_over() {
  installed_version=$(recorded version) followed_channel=$(recorded channel)
  followed_channel=${followed_channel:-latest}
  if [ -n "$wanted_version" ]; then
    candidates=${from:-$(for_version "$URLS" "$wanted_version")}
  elif [ -n "$from" ] && [ -z "$wanted_channel" ]; then
    candidates=$from
  else
    candidates=$(say "$CHANNEL_URL" | sed "s/{channel}/${wanted_channel:-$followed_channel}/")
  fi
  other_runs "${TMPDIR:-/tmp}" >/dev/null
  make_work_folder "${TMPDIR:-/tmp}" TMPDIR
  if [ "$action" = update ] && is_version "$installed_version"; then warn_if_withdrawn "$installed_version"; fi
  from_any "$candidates" fetch_installer || fail 'nothing was installed'
  offered_version=$(version_of "$work/install.sh")
  if is_current; then say "$NAME $installed_version is up to date"; exit 0; fi
  # Nobody signs a channel's pointer, so only the user may choose an older release.
  if [ "$action" = update ] && [ -z "$wanted_version" ] && is_older "$offered_version" "$installed_version"; then
    fail "the channel went back: it offers $NAME $offered_version, which is older than the installed $installed_version.
To accept that, run: $(quoted "$dir/$UPDATER") --version $offered_version${wanted_channel:+ --channel $wanted_channel}${from:+ --from $(quoted "$from")}"
  fi
  [ "$offered_version" != "$VERSION" ] || return 0
  grep -q '^# protocol: ' "$work/install.sh" || prepare_for_first_protocol
  HELLO_INSTALL_DIR=$dir HELLO_DOWNLOAD_URL=$from HELLO_VERSION=$offered_version HELLO_CHANNEL=$wanted_channel \
    HELLO_TARGET=$wanted_target HELLO_PROVENANCE=$provenance HELLO_NO_MODIFY_PATH=$modify_path \
    sh "$work/install.sh"
  exit $?
}

# The first installers neither warn of a withdrawal nor keep the user's files, so this one does it for them.
# Reads offered_version and dir. Sets old_files, share and the build.
prepare_for_first_protocol() {
  warn_if_withdrawn "$offered_version"
  load_old_files
  choose_share
  load_build "${TARGETS%%"$NEWLINE"*}"
  at_risk=$old_files
  for program in $programs "$UPDATER"; do at_risk=$at_risk$NEWLINE$dir/$program; done
  for extra in ${share:+$extras}; do at_risk=$at_risk$NEWLINE$share/${extra#*:}; done
  seen=''
  for file in $at_risk; do
    holds "$seen" "$file" || [ -d "$file" ] || back_up "$file" || fail "cannot keep your $file aside"
    seen=$seen$NEWLINE$file
  done
}

# ---- Withdrawn versions

# warn_if_withdrawn VERSION: makes one short try, and none with --from. Nobody signs the answer, so it
# is only ever shown. Reads from, work and timeout.
warn_if_withdrawn() {
  [ -z "$from" ] || return 0
  notice=$(
    [ "$timeout" -le 5 ] || timeout=5
    download "$(for_version "$WITHDRAWALS_URL" "$1")" "$work/withdrawals" 33554432 1 2>/dev/null &&
      find_withdrawal "$1" <"$work/withdrawals" | head -n 1 | head -c 2000 | printable
  )
  [ -z "$notice" ] || warn "$NAME $1 was withdrawn in favour of $notice"
}

# find_withdrawal VERSION: prints "REPLACEMENT: REASON" from channels.json, where each is a flat object.
find_withdrawal() {
  text='(([^"\\]|\\.)*)'
  entry=$(tr -d '\r\n' | grep -aoE "\\{([^{}\"]|\"$text\")*\\}" | sed 's/" *: *"/":"/g' |
    grep -aF '"replacement":"' | grep -aF "\"version\":\"$1\"" | head -n 1)
  [ -n "$entry" ] || return 0
  for field in replacement reason; do say "$entry" | sed -nE "s/.*\"$field\":\"$text\".*/\\1/p"; done |
    sed -e 'N; s/\n/: /' -e 's/\\\(["\\]\)/\1/g'
}

# ---- This release's installation

# is_this_script FILE: whether it has the text that is running.
is_this_script() {
  [ -f "$1" ] && [ "$(sed "s/^SCRIPT_DIGEST=$SCRIPT_DIGEST\$/SCRIPT_DIGEST=/" <"$1" | sha256_of)" = "$SCRIPT_DIGEST" ]
}

# Gets and checks the archive, and a copy of this script. Reads source, work, provenance and the build.
fetch_release() {
  need SHA256SUMS "$SMALL_FILE"
  check_listed "$archive" "$archive_digest"
  need "$archive" "$archive_size"
  [ "$(sha256_of <"$work/$archive")" = "$archive_digest" ] ||
    fail "checksum mismatch: $archive from $source is not the file that was released"
  report checksum 'verified against this installer and SHA256SUMS'
  if [ "$provenance" = skip ]; then
    unchecked signature 'you chose to skip it'
    unchecked provenance 'you chose to skip it'
  else
    check_signature
    check_provenance "$VERSION"
  fi
  # A copy is kept for updates. A piped script cannot read itself, so it gets the same text again.
  [ ! -f "$INVOKED_AS" ] || cp -- "$INVOKED_AS" "$work/install.sh" 2>/dev/null
  is_this_script "$work/install.sh" && return
  rm -f "$work/install.sh"
  need install.sh "$SMALL_FILE"
  is_this_script "$work/install.sh" || fail "install.sh from $source differs from the script that is running"
}

# Installs this release. Reads dir, from, chosen_target and the build.
install_release() {
  choose_build
  [ "$archive_format" != zip ] || have unzip || fail "unzip is not installed, and $archive needs it"
  say "Installing $NAME $VERSION for $chosen_target"
  lock_folder
  make_work_folder "$dir" --dir
  warn_if_withdrawn "$VERSION"
  from_any "${from:-$(for_version "$URLS" "$VERSION")}" fetch_release || fail 'nothing was installed'
  unpack || fail "cannot unpack $archive in $dir"
  place_files
  say "Installed $(commas "$programs") in $dir"
  add_to_path
}

# Does what the options ask. Fills in from the receipt those that an update was not given.
main() {
  work='' drafts='' lock='' made_folders=''
  trap clean_up EXIT
  trap 'clean_up; exit 1' HUP INT PIPE TERM
  read_options "$@"
  choose_folder
  have sha256sum || have shasum || have openssl ||
    fail 'cannot check any checksum: install sha256sum, shasum or openssl'
  # A folder that is still to be made is locked by the installer that makes it.
  [ ! -d "$dir" ] || lock_folder
  [ "$action" = install ] || [ -f "$receipt" ] ||
    fail "this installer has not installed $NAME in $dir; name its folder with --dir"
  if [ "$action" = uninstall ]; then uninstall; return; fi

  if [ "$action" = update ]; then
    wanted_target=${wanted_target:-$(recorded target)}
    provenance=${provenance:-$(recorded provenance)}
    modify_path=${modify_path:-$(recorded modify-path)}
  fi
  if [ "$wanted_version" != "$VERSION" ]; then
    if [ -n "$wanted_version$wanted_channel" ] || [ "$action" = update ]; then hand_over; fi
  fi
  install_release
}

main "$@"
}
