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
SCRIPT_DIGEST=44a10da5772656c169d02a0d18ff206b5cf6b79c203a22d8ce803aff66d11ede

# This workflow must sign, on this ref, in the Sigstore whose trusted_root.json has this digest.
WORKFLOW='.github/workflows/release.yml'
REF_PATTERN='refs/tags/v{version}'
ISSUER='https://token.actions.githubusercontent.com'
ROOT_DIGEST=ca3d163bab055381827226140568f3bef7eaac187cebd76878e0b63e9e442356

# Any one of these keys must sign.
KEY_IDS='21af110aa3ea3b97'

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

# load_build TARGET: sets "the build": the variables below, and programs to the names of the members.
# Members are PATH-IN-ARCHIVE:DIGEST, and extras PATH-IN-ARCHIVE:PATH-IN-SHARE.
load_build() {
  extras='man/hello.1:man/man1/hello.1
completions/hello.bash:bash-completion/completions/hello
completions/_hello:zsh/site-functions/_hello
completions/hello.fish:fish/vendor_completions.d/hello.fish'
  case $1 in
    'linux-arm64')
      build_os='linux' build_cpu='arm64' build_libc='glibc' build_min_glibc='2.28'
      archive='hello-linux-arm64.tar.gz' archive_folder='' archive_size=10263
      archive_digest=dd26b34a81544ad84e1dac82f1ae4805e14dd179c5d39da5a48ed6d6091803e5
      members='hello:086301af54dd7d79eeff40bd5fb658b95d3b87762d996a9fef4f81f77036db8b'
      ;;
    'linux-x64')
      build_os='linux' build_cpu='x64' build_libc='glibc' build_min_glibc='2.28'
      archive='hello-linux-x64.tar.gz' archive_folder='' archive_size=10263
      archive_digest=df93cbac247fd6f43e0ac17c041ce90a0adf11b577fcbe594f12894b72fe3d47
      members='hello:46c611cff5f7ef33482bb893ea19cc8b31bb8ebf2637dd3456f70703d471b36e'
      ;;
    'linux-x64-musl')
      build_os='linux' build_cpu='x64' build_libc='' build_min_glibc=''
      archive='hello-linux-x64-musl.tar.gz' archive_folder='' archive_size=10263
      archive_digest=210c68a575b4a6744b50863bc77049dfcb034ae2536e479efb25b974f44bf8f1
      members='hello:1118cd5afe16ca1204c80462b064f7fc289344937b80b9e1cfa2f584d4b8270c'
      ;;
    'macos-arm64')
      build_os='macos' build_cpu='arm64' build_libc='' build_min_glibc=''
      archive='hello-macos-arm64.tar.gz' archive_folder='' archive_size=10263
      archive_digest=2e0ff4d0f24d07c88cdb5a3e4433e3a9226b049d6a66e63ddf2150cfaacc8fc7
      members='hello:b1d819d2b5744bfea4b846d13224d6c78a6b35868e2d2637b1eb65018f863ecb'
      ;;
    'macos-x64')
      build_os='macos' build_cpu='x64' build_libc='' build_min_glibc=''
      archive='hello-macos-x64.tar.gz' archive_folder='' archive_size=10263
      archive_digest=c42bb23243e18fccb011cca38048633fa053d1d4ab1fe386f65670a4c15a5340
      members='hello:a39c4811c26260228a49c05780978b22f2e9f6c7fb26d127fa9043bc5af94841'
      ;;
    *) return 1 ;;
  esac
  programs=''
  for member in $members; do member=${member%:*} && programs=${programs:+$programs$NEWLINE}${member##*/}; done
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
HELLO_TRUSTED_ROOT names a Sigstore trusted root to use in place of the release's.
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
  trusted_root=${HELLO_TRUSTED_ROOT:-}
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
is_version() { case $1 in '' | [!0-9]* | *[!0-9A-Za-z.+-]* | *..*) return 1 ;; esac; }
first_bytes() { head -c "$1"; }

# Keeps only plain ASCII of its input, so that a server's text cannot steer the terminal.
printable() { tr -cd '\n -~'; }

# Should expr itself fail, the answer is yes, which is the one that refuses.
is_older() { ! expr "v$(sortable "$1" | tr ' ' 0)" \>= "v$(sortable "$2" | tr ' ' 0)" >/dev/null; }

# Spells a version so that text order is version order: dev, other labels by the alphabet, the release, post.
sortable() (
  version=$(say "${1%%+*}" | tr '[:upper:]' '[:lower:]')
  numbers=${version%%[!0-9.]*}
  suffix=${version#"$numbers"} numbers=${numbers%.}.
  for _ in 1 2 3 4 5 6 7 8; do
    printf '%18s' "${numbers%%.*}"
    numbers=${numbers#*.}
  done
  [ -n "$suffix" ] || { printf 4; exit; }
  IFS=. && set --
  for field in ${suffix#-}; do
    label=${field%%[!a-z]*}
    case $label:${field#"$label"} in :* | *: | *:*[!0-9]*) set -- "$@" "$field" ;; *) set -- "$@" "$label" "${field#"$label"}" ;; esac
  done
  [ $# != 1 ] || set -- "$1" 0
  case $1 in a) shift && set -- alpha "$@" ;; b) shift && set -- beta "$@" ;; esac
  for field; do
    case $field in dev) printf 0 ;; post) printf 5 ;; *[!0-9]*) printf '3%s!' "$field" ;; *) printf '2%18s' "$field" ;; esac
  done
  printf 1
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
  for cpu in $usable_cpus; do
    for chosen_target in $TARGETS; do
      load_build "$chosen_target"
      if [ "$build_os $build_cpu" = "$os $cpu" ] && libc_fits; then return; fi
    done
  done
  fail "$NAME $VERSION has no build for $os ${usable_cpus%%"$NEWLINE"*}${libc:+ with $libc}${glibc_version:+ $glibc_version}$too_new.
There are builds for $(commas "$TARGETS"); --target picks one."
}

# Sets os, and usable_cpus to those whose programs run here, the best first.
detect_platform() {
  os=$(uname -s) cpu=$(uname -m)
  libc='' glibc_version='' too_new=''
  case $os in
    Linux) os=linux; detect_linux ;;
    Darwin) os=macos ;;
    MINGW* | MSYS* | CYGWIN*) fail "on Windows, run this in PowerShell: irm $(own_url "$VERSION")/install.ps1 | iex" ;;
  esac
  case $cpu in
    x86_64 | amd64) usable_cpus=x64 ;;
    aarch64) usable_cpus=arm64 ;;
    *) usable_cpus=$cpu ;;
  esac
  [ "$os" = macos ] || return 0
  # Under Rosetta, uname says Intel.
  if [ "$(PATH=$PATH:/usr/sbin sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then usable_cpus=arm64; fi
  usable_cpus=$usable_cpus${NEWLINE}universal
  if arch -x86_64 /usr/bin/true 2>/dev/null; then usable_cpus=$usable_cpus${NEWLINE}x64; fi
}

# Corrects cpu. Sets libc and glibc_version.
detect_linux() {
  # A 64-bit kernel may run a 32-bit system. An ELF file's fifth byte is 1 if it is 32-bit.
  case $(getconf LONG_BIT 2>/dev/null || od -An -tx1 -j4 -N1 /bin/sh 2>/dev/null) in
    32 | *01) case $cpu in x86_64) cpu=i686 ;; aarch64) cpu=armv7 ;; *64) cpu=${cpu%64} ;; esac ;;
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

# Reads libc, glibc_version, chosen_target and the build. Sets too_new, a remark for a refusal.
libc_fits() {
  [ -z "$build_libc" ] || [ "$build_libc" = "$libc" ] || return 1
  if [ -n "$build_min_glibc" ] && is_older "$glibc_version" "$build_min_glibc"; then
    too_new=" ($chosen_target needs glibc $build_min_glibc)"
    return 1
  fi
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
    *) problem=$({ first_bytes $(($2 + 1)) <"$source/$1" >"$work/$1"; } 2>&1) || { problem=${problem##*: }; return 1; } ;;
  esac
  problem="it is larger than $2 bytes"
  [ $(($(wc -c <"$work/$1"))) -le "$2" ]
}

# need NAME LIMIT: as fetch, but a problem ends the script.
need() {
  fetch "$1" "$2" && return
  case $1:$problem:$source in SHA256SUMS:'HTTP 404':"$REPOSITORY"/* | install.sh:'HTTP 404':"$REPOSITORY"/*)
    problem="$problem.
If the repository is private, its releases need project.private = true. Until then, use 'gh release download' and --from." ;;
  esac
  fail "cannot get ${source%/}/$1: $problem"
}

# download URL FILE LIMIT TRIES: follows redirects itself, so as to judge each one. Sets address and problem.
download() {
  address=$1 failures=0 problem='neither curl nor wget is installed; install one, or use --from with a folder'
  have curl || have wget || return 1
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    code='' cause='' broke_off=''
    # shellcheck disable=SC2094 # request only watches the file's size
    for line in $({ { request "$address" "$2" || echo FAILED >&2; } | first_bytes "$3" >"$2" || echo FAILED; } 2>&1); do
      read_reply "${line%"$RETURN"}" || return 1
    done
    case $code in
      30[12378]) problem='too many redirects'; continue ;;
      200)
        # A file that was cut off at the limit is for the caller to refuse.
        if [ -z "$broke_off" ] || [ $(($(wc -c <"$2"))) -ge "$3" ]; then return; fi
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
# stderr. Gives up when less than 100 bytes a second reach the file. Reads work and timeout.
request() {
  if have curl; then
    curl --disable --config - --silent --show-error --globoff --verbose \
      --connect-timeout "$timeout" --speed-time "$timeout" --speed-limit 100 "$1" <<SETTINGS
$(curl_settings)
SETTINGS
  elif wget --version >/dev/null 2>&1; then
    export https_proxy="${https_proxy:-${HTTPS_PROXY:-}}"
    wget_settings >"$work/wgetrc"
    watched "$2" "$timeout" wget --config="$work/wgetrc" -S -T "$timeout" -O - --tries=1 --max-redirect=0 --progress=dot:giga "$1"
  else
    # BusyBox cannot be kept from following redirects. They are judged afterwards, before any byte is used.
    watched "$2" "$timeout" wget -q -S -O - "$1"
  fi
}

# These two print the user's settings for proxies, certificates and the network. Others may change what is saved.
curl_settings() {
  for file in "${CURL_HOME:-}/.curlrc" "${XDG_CONFIG_HOME:-}/curlrc" "${XDG_CONFIG_HOME:-}/.curlrc" "${HOME:-}/.curlrc" "${HOME:-}/.config/curlrc"; do
    [ -f "$file" ] || continue
    grep -aE '^[[:space:]]*(-[xUE]|-[46kn][[:space:]]*$|(--)?((pre|no)?proxy|socks|ca|cert|crl|key|pass|pinned|insecure|ssl|tls|ciphers|netrc|ipv|interface|resolve|connect-to|dns|doh|http1))' "$file"
    return
  done
}
wget_settings() {
  grep -ahisE '^[[:space:]]*((https?|no|use)?[-_]?proxy|ca[-_]?(cert|dir)|(check[-_]?)?cert|crl|private|pinned|secure|ciphers|netrc|inet|prefer|bind|dns)' \
    "${SYSTEM_WGETRC:-/etc/wgetrc}" /usr/local/etc/wgetrc "${WGETRC:-${HOME:-}/.wgetrc}"
}

# watched FILE SECONDS COMMAND...: ends the command when the file all but stops growing for that long.
# Its status is then above 128.
watched() {
  growing=$1 patience=$2 && shift 2
  "$@" </dev/null &
  watched_id=$!
  (
    exec >/dev/null 2>&1
    since=$(date +%s) size_then=0
    while sleep 1 && kill -0 "$watched_id" && now=$(date +%s); do
      [ $((now - since)) -gt "$patience" ] || continue
      size_now=$(wc -c <"$growing")
      [ $((size_now - size_then)) -ge $((100 * patience)) ] || kill -s KILL "$watched_id"
      since=$now size_then=$size_now
    done
  ) &
  wait "$watched_id"
  watched_status=$?
  kill $!
  [ "$watched_status" -le 128 ] || say "${1##*/}: too slow" >&2
  return "$watched_status"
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

# ---- Keyless provenance

# check_provenance VERSION REPOSITORY: ends the script unless the trusted workflow attested SHA256SUMS, or nothing
# can check that. Reads source, work and trusted_root. Sets "the claim": bundle, signer, signed_ref, identity and
# root. Sets passed if it holds.
check_provenance() {
  verifier=$(find_verifier 2.68 2.4.1)
  if [ -z "$verifier" ]; then unchecked provenance 'it takes a recent gh, cosign or relkit'; return; fi
  need provenance.sigstore.json "$SMALL_FILE"
  bundle=$work/provenance.sigstore.json signer=$2 signed_ref=$(for_version "$REF_PATTERN" "$1")
  identity=$signer/$WORKFLOW@$signed_ref root=$trusted_root has_other_root='' verdict=1
  # An entry of this version is in Rekor v2.
  if grep -qE '"version": *"0\.0\.2"' "$bundle"; then verifier=$(find_verifier 2.83 2.6); fi
  if [ -z "$verifier" ]; then unchecked provenance 'this release takes gh 2.83, cosign 2.6 or relkit'; return; fi
  [ -n "$root" ] || find_root "$1"
  if [ -n "$root" ]; then "verify_with_$verifier"; verdict=$?; fi
  # Sigstore may have changed its keys. The verifier then asks Sigstore itself, as no release may vouch for its own root.
  if [ "$verdict" != 0 ] && [ -n "$has_other_root" ]; then
    download 'https://tuf-repo-cdn.sigstore.dev/timestamp.json' "$work/timestamp" "$SMALL_FILE" 1 ||
      { unchecked provenance "it takes another trusted root than this installer's, and Sigstore is out of reach"; return; }
    root=''
    "verify_with_$verifier"; verdict=$?
  fi
  if [ "$verdict" -gt 128 ]; then unchecked provenance "$verifier did not finish"; return; fi
  if [ "$verdict" != 0 ]; then
    tail -n 8 "$work/verifier.log" | printable | sed '/^$/d; s/^/    /' >&2
    fail "$verifier did not accept the provenance from $source as that of $WORKFLOW on $signed_ref"
  fi
  passed=yes
  report provenance "verified by $verifier: $WORKFLOW on $signed_ref"
}

# find_root VERSION: gets the root that this script names, and never uses another release's.
# Reads source and work. Sets root if it is to be had, and has_other_root if the release has not this one.
find_root() {
  if [ "$1" = "$VERSION" ] && [ -n "$ROOT_DIGEST" ]; then
    need trusted_root.json "$SMALL_FILE"
    is_own_root || fail "checksum mismatch: trusted_root.json from $source is not the file that was released"
  elif ! { fetch trusted_root.json "$SMALL_FILE" && is_own_root; }; then
    has_other_root=yes
    download "$(own_url "$VERSION")/trusted_root.json" "$work/trusted_root.json" "$SMALL_FILE" 1 && is_own_root || return 0
  fi
  root=$work/trusted_root.json
}

is_own_root() { [ "$(sha256_of <"$work/trusted_root.json")" = "${ROOT_DIGEST:-none}" ]; }

# Prints the repository whose workflow must have signed the installer in work. That may name another than this
# script does, if GitHub sends the one name on to the other.
signing_repository() {
  named=$(sed -n '2s/.* //p; 4s/^# moved to: //p' "$work/install.sh" | tail -n 1)
  if [ "$named" = "$REPOSITORY" ] || leads_to "$REPOSITORY" "$named"; then say "$named"; return; fi
  say "$REPOSITORY"
}

leads_to() { download "$1" "$work/page" 1 1; [ "$address" = "$2" ]; }

# find_verifier GH-VERSION COSIGN-VERSION: prints the first verifier that is at least that recent.
find_verifier() {
  if offers --source-ref gh attestation verify && is_recent "$1" "$1" gh --version; then echo gh; return; fi
  if offers --trusted-root cosign verify-blob-attestation; then
    # Some distributions' builds name no version. This option came with 2.6.
    if grep -q -e --digestAlg "$work/verifier.log"; then guess=2.6; else guess=2.5; fi
    if is_recent "$2" "$guess" cosign version; then echo cosign; return; fi
  fi
  if offers --signer-workflow relkit verify; then echo relkit; fi
}

# offers OPTION COMMAND...: whether its help lists the option. Another program of the same name does not.
offers() { option=$1 && shift && have "$1" && { run_verifier "$@" --help; grep -q -e "$option" "$work/verifier.log"; }; }

# is_recent OLDEST GUESS COMMAND...: the guess stands in where the command prints no version.
is_recent() {
  oldest=$1 guess=$2 && shift 2 && run_verifier "$@"
  found=$(sed -nE 's/^(gh version|GitVersion:) +v?([0-9.]+).*/\2/p' "$work/verifier.log")
  ! is_older "${found:-$guess}" "$oldest"
}

# run_verifier COMMAND...: gives it four times a download's time. Reads work and timeout.
run_verifier() { watched /dev/null $((4 * timeout)) "$@" >"$work/verifier.log" 2>&1; }

# Prints the roots in root, one a line, as gh reads them. cosign reads only one, and gh puts Sigstore's own first.
roots() { case $(head -n 1 <"$root") in *'}'*) cat ;; *) tr -d '\r\n' ;; esac <"$root" | grep -o '{.*}'; }

# Each of these reads work and the claim.
verify_with_gh() {
  [ -z "$root" ] || { roots >"$work/roots"; set -- --custom-trusted-root "$work/roots"; }
  run_verifier gh attestation verify "$work/SHA256SUMS" --bundle "$bundle" --hostname github.com --repo "${signer#*://*/}" \
    --cert-identity "$identity" --source-ref "$signed_ref" --cert-oidc-issuer "$ISSUER" "$@"
}

verify_with_cosign() {
  [ -z "$root" ] || { roots | head -n 1 >"$work/roots"; set -- --trusted-root "$work/roots"; }
  # A later cosign may do without these options.
  run_verifier cosign verify-blob-attestation --help
  for option in --new-bundle-format --type=slsaprovenance1 $(grep -q signedTimestamp "$bundle" && say --use-signed-timestamps); do
    if grep -qE -e "^ *(-., )?${option%=*}([ =]|\$)" "$work/verifier.log"; then set -- "$@" "$option"; fi
  done
  run_verifier cosign verify-blob-attestation --bundle "$bundle" --certificate-identity "$identity" \
    --certificate-oidc-issuer "$ISSUER" --certificate-github-workflow-repository "${signer#*://*/}" \
    --certificate-github-workflow-ref "$signed_ref" "$@" "$work/SHA256SUMS" || return
  # cosign accepts any kind of statement, whatever --type says.
  payload=$(tr -d ' \t\r\n' <"$bundle" | grep -ao '[{,]"payload":"[^"]*' | tr -d '\134')
  kinds=$(say "${payload##*\"}" | if have openssl; then openssl base64 -d -A; else base64 -d; fi |
    tr -d ' \t\r\n' | grep -ao '"predicateType":"[^"]*"')
  [ "$kinds" = '"predicateType":"https://slsa.dev/provenance/v1"' ] && return
  say 'the statement is not SLSA provenance' >"$work/verifier.log"
  return 1
}

verify_with_relkit() {
  [ -z "$root" ] || set -- --trusted-root "$root"
  run_verifier relkit verify "sha256:$(sha256_of <"$work/SHA256SUMS")" --bundle "$bundle" --repo "$signer" \
    --signer-workflow "$identity" --source-ref "$signed_ref" --issuer "$ISSUER" "$@"
}

# ---- The folder, and one run at a time in it

# Makes dir absolute and plain. Under sudo, the caller's home is left alone.
# Reads action. Sets dir, receipt, store and home.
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
  receipt=$dir/.$NAME-receipt store=$dir/.$NAME-files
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
    # Runs that paused alike would see each other's locks every time. Not every sleep takes a fraction.
    sleep "1.$(($$ % (waited + 6) % 4))" 2>/dev/null || sleep 1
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
  # Another run may have made it first.
  [ -d "$1/" ]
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

# Unpacks the archive. Reads work and the build. Sets tree to its files, and stage to a folder for what goes into dir.
unpack() {
  tree=$work/files${archive_folder:+/$archive_folder} stage=$work/stage
  mkdir "$work/files" "$stage" "$work/old" && (
    cd "$work/files" || exit
    tar -xzof - <"../$archive"
  )
}

# Writes every file on its destination's disk, and only then renames any into place.
# Reads work, dir, receipt, store and old_files. Empties made_folders, which the receipt now lists.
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
  [ ! -d "$store" ] || rm -rf -- "$store"
  mv -f -- "$work/finished" "$receipt" || fail "cannot write $receipt"
}

# Readies the programs and this script, which never replaces a later release's.
# Reads work, tree, stage, dir and the build. Sets staged_programs, placed_files and new_digests.
stage_programs() {
  staged_programs=$programs placed_files=./$UPDATER
  kept_version=$(version_of "$dir/$UPDATER")
  if [ -n "$kept_version" ] && is_older "$VERSION" "$kept_version" && ! is_users "$dir/$UPDATER"; then
    new_digests=$(sha256_of <"$dir/$UPDATER")
  else
    { [ ! -d "$dir/$UPDATER" ] && chmod 755 "$work/install.sh" && mv -- "$work/install.sh" "$stage/$UPDATER"; } ||
      fail "cannot write $dir/$UPDATER"
    staged_programs=$UPDATER$NEWLINE$programs new_digests=$(sha256_of <"$stage/$UPDATER")
  fi
  for member in $members; do
    file=$tree/${member%:*} digest=${member#*:}
    program=${file##*/}
    { [ ! -d "$dir/$program" ] && chmod 755 "$file" && duplicate "$file" "$stage/$program"; } || fail "cannot write $dir/$program"
    placed_files=$placed_files$NEWLINE./$program
    new_digests=$new_digests$NEWLINE${digest:-$(sha256_of <"$file")}
  done
}

# Man pages and completions go to the share folder beside a bin folder, or else to the user's own.
# Reads dir and home. Sets share, which is empty if there is none.
choose_share() {
  share=${home:+${XDG_DATA_HOME:-$home/.local/share}}
  case $dir in /bin | "$home/bin" | "$home/.local/bin") ;; */bin) share=${dir%/bin}/share ;; esac
}

# Copies each man page and completion to a draft beside its place.
# Reads tree and extras. Sets staged_extras. Adds to drafts, placed_files and new_digests.
stage_extras() {
  staged_extras=''
  choose_share
  for extra in ${share:+$extras}; do
    file=$share/${extra#*:} && draft=$(beside "$file" "$NAME-new")
    drafts=$drafts$NEWLINE$draft
    if { [ ! -d "$file" ] && make_folder "${file%/*}" && rm -f -- "$draft" &&
      cp -- "$tree/${extra%:*}" "$draft" && chmod 644 "$draft"; } 2>/dev/null; then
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
# Reads dir, receipt, store, old_files and made_folders. Adds to drafts.
uninstall() {
  installed_version=$(recorded version) old_folders=$(recorded folder)
  load_old_files
  draft=$receipt.new drafts=$drafts$NEWLINE$receipt.new
  { rm -f -- "$draft" && print_unfinished "$receipt" >"$draft" && mv -f -- "$draft" "$receipt"; } 2>/dev/null
  for file in $old_files; do
    rm -f -- "$(beside "$file" "$NAME-new")" 2>/dev/null
    [ "$file" = "$dir/$UPDATER" ] || take_back "$file"
  done
  rm -rf -- "$store" || fail "cannot remove $store"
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
  # Its own start-up files may set ZDOTDIR without exporting it, so zsh is asked.
  case $login in */zsh) zsh=$login ;; *) zsh=zsh ;; esac
  # shellcheck disable=SC2016 # for zsh to expand
  asked=$(have "$zsh" && "$zsh" -c 'print -rl "" "${ZDOTDIR:-$HOME}"' 2>/dev/null </dev/null)
  case ${asked##*"$NEWLINE"} in /*) zshrc=${asked##*"$NEWLINE"}/.zshrc ;; esac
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
  line=$(head -n 2 <"$1" | tail -n +2 | first_bytes 1000 | tr -d '\000')
  line=${line#"# release: $NAME "}
  if is_version "${line%% *}" && [ "${line#* }" = "$REPOSITORY" ]; then say "${line%% *}"; fi
}

# Gets the source's installer, unchecked. Reads source and work. Sets offered_version.
read_offer() {
  need install.sh "$SMALL_FILE"
  offered_version=$(version_of "$work/install.sh")
  [ -n "$offered_version" ] || fail "install.sh from $source is not an installer of $NAME ($REPOSITORY)"
}

# Gets the installer of chosen_version, and proves that this project signed it.
# Reads the options, source, work and followed_channel. Sets passed.
fetch_installer() {
  read_offer
  [ "$offered_version" = "$chosen_version" ] || fail "install.sh from $source is for version $offered_version, not $chosen_version"
  say "Checking the installer of $NAME $chosen_version"
  need SHA256SUMS "$SMALL_FILE"
  passed=''
  check_signature
  if [ "$provenance" != skip ] || [ -z "$passed" ]; then check_provenance "$chosen_version" "$(signing_repository)"; fi
  [ -n "$passed" ] || fail "nothing on this machine can check the installer of $NAME $chosen_version, so it was not run.
Install a verifier named above, or trust the download and run:
  $(command_by_hand)"
  check_listed install.sh "$(sha256_of <"$work/install.sh")"
}

# Prints the command that installs chosen_version as this run would. Reads the options, source and followed_channel.
command_by_hand() {
  case $source in
    *://*) if have curl; then getter='curl -fsSL'; else getter='wget -qO-'; fi; getter="$getter ${source%/}/install.sh" ;;
    *) getter="cat $(quoted "$source/install.sh")" ;;
  esac
  say "$getter | sh -s -- --dir $(quoted "$dir") --version $chosen_version --channel ${wanted_channel:-$followed_channel}\
${from:+ --from $(quoted "$from")}${wanted_target:+ --target $wanted_target}${modify_path:+ --no-modify-path}"
}

# Ends an update that has nothing to do, or would go down. Nobody signs a channel's pointer, so only the user
# may choose an older release. Reads the options, chosen_version, installed_version and followed_channel.
stop_unless_newer() {
  is_switch=''
  [ "${wanted_channel:-$followed_channel}" = "$followed_channel" ] || is_switch=yes
  if [ "$chosen_version" = "$installed_version" ] && [ -z "$is_switch$(recorded unfinished)" ]; then
    say "$NAME $installed_version is up to date"
    exit 0
  fi
  is_older "$chosen_version" "$installed_version" || return 0
  offer="offers $NAME $chosen_version, which is older than the installed $installed_version.
To accept that, run: $(quoted "$dir/$UPDATER") --version $chosen_version${wanted_channel:+ --channel $wanted_channel}${from:+ --from $(quoted "$from")}"
  [ -z "$is_switch" ] || fail "the channel $wanted_channel $offer"
  if [ -z "$(recorded channel)$(recorded unfinished)" ] && is_prerelease "$installed_version" && ! is_prerelease "$chosen_version"; then
    say "This prerelease is ahead of the channel latest, which $offer"
    say "To follow another channel ($(commas "$CHANNELS")), use --channel."
    exit 0
  fi
  fail "the channel went back: it $offer"
}

is_prerelease() { is_older "$1" "${1%%[!0-9.]*}"; }

# Runs the installer of the release asked for, and returns only if that is this script's own.
# Reads the options, dir and work. Sets installed_version, followed_channel and chosen_version.
hand_over() {
  installed_version=$(recorded version) followed_channel=$(recorded channel)
  followed_channel=${followed_channel:-latest} chosen_version=$wanted_version pointer=''
  other_runs "${TMPDIR:-/tmp}" >/dev/null
  make_work_folder "${TMPDIR:-/tmp}" TMPDIR
  if [ "$action" = update ] && is_version "$installed_version"; then warn_if_withdrawn "$installed_version"; fi
  if [ -z "$chosen_version" ]; then
    pointer=$(say "$CHANNEL_URL" | sed "s/{channel}/${wanted_channel:-$followed_channel}/")
    [ -n "$wanted_channel" ] || pointer=${from:-$pointer}
    source=$pointer && read_offer && chosen_version=$offered_version
    [ "$action" != update ] || stop_unless_newer
  fi
  [ "$chosen_version" != "$VERSION" ] || return 0
  # A cache may mix two releases at the pointer. Its files serve only if the release is not where this script expects it.
  from_any "${from:-$(for_version "$URLS" "$chosen_version")}" fetch_installer ||
    { [ -z "$from" ] && [ ! -f "$work/SHA256SUMS" ] && from_any "$pointer" fetch_installer; } || fail 'nothing was installed'
  grep -q '^# protocol: ' "$work/install.sh" || prepare_for_first_protocol
  HELLO_INSTALL_DIR=$dir HELLO_DOWNLOAD_URL=$from HELLO_VERSION=$chosen_version HELLO_CHANNEL=$wanted_channel \
    HELLO_TARGET=$wanted_target HELLO_PROVENANCE=$provenance HELLO_NO_MODIFY_PATH=$modify_path \
    sh "$work/install.sh"
  exit $?
}

# The first installers neither warn of a withdrawal nor keep the user's files, so this one does it for them.
# Reads chosen_version and dir. Sets old_files and the build.
prepare_for_first_protocol() {
  warn_if_withdrawn "$chosen_version"
  load_old_files
  load_build "${TARGETS%%"$NEWLINE"*}"
  at_risk=$old_files
  for program in $programs "$UPDATER"; do at_risk=$at_risk$NEWLINE$dir/$program; done
  choose_share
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
      find_withdrawal "$1" <"$work/withdrawals" | head -n 1 | cut -b 1-2000 | printable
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
    passed=''
    check_signature
    check_provenance "$VERSION" "$REPOSITORY"
    [ -n "$passed" ] || warn "$UPDATER will need a verifier named above: it runs no installer that it cannot check"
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
  say "Installing $NAME $VERSION for $chosen_target"
  lock_folder
  make_work_folder "$dir" --dir
  [ -f "$lock" ] || fail "cannot lock $dir against other installers; try again"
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
