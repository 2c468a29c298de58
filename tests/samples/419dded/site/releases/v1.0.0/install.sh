#!/bin/sh
# release: hello 1.0.0 https://github.com/acme/hello
#
# Installs the release named above, after checking it. Run with --help for the options.
# Written by relkit. Start reading at main, at the end.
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
script=$0

# ---- This release

NAME='hello'
VERSION='1.0.0'
DESCRIPTION='Print a greeting'
REPOSITORY='https://github.com/acme/hello'
# Where any version's files are, and the mirrors to try next.
URLS='http://127.0.0.1:24190/releases/v{version}'
CHANNELS='alpha
beta
latest'
CHANNEL_URL='http://127.0.0.1:24190/channels/hello/{channel}'
# The SHA-256 of this script with this value left out.
SCRIPT_DIGEST=7e702eb0fb3a6d64fd4a5e2ff364f2d3aa1c58859ce441f4b58e6fc29bff0cc5

# Who may sign: any one of these keys.
KEY_IDS='83a1e7b1b1daef64'

public_key() {
  case $1 in
    83a1e7b1b1daef64) echo '-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE7SW1JhgMeMMmg4KRU2So2IXbc30u
aRL4gEF5JqLU0yg8QG1U8+THJd3q0JbrNbD0CfGxApaFttn1Il68lahQaQ==
-----END PUBLIC KEY-----' ;;
  esac
}

TARGETS='linux-x64'

load_build() {
  programs='hello'
  extras='man/hello.1:man/man1/hello.1
completions/hello.bash:bash-completion/completions/hello'
  case $1 in
    'linux-x64')
      build_os='linux' build_cpu='x64' build_libc='' build_glibc=''
      archive='hello-linux-x64.tar.gz' format='tar.gz' size=249 top=''
      digest=01ee97cef867172e4bd3180990b10deac09ac5635526316b2e0e7c69d591b4e1
      ;;
    *) return 1 ;;
  esac
}

# ---- Options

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
  $NAME-update
  $NAME-update --uninstall"
}

read_options() {
  action=install
  dir=${HELLO_INSTALL_DIR:-}
  from=${HELLO_DOWNLOAD_URL:-}
  version=${HELLO_VERSION:-}
  channel=${HELLO_CHANNEL:-}
  target=${HELLO_TARGET:-}
  provenance=${HELLO_PROVENANCE:-}
  trusted_root=${HELLO_TRUSTED_ROOT:-}
  timeout=${HELLO_TIMEOUT:-15}
  case ${HELLO_NO_MODIFY_PATH:-} in '' | 0 | false) modify_path='' ;; *) modify_path=no ;; esac
  if [ "${script##*/}" = "$NAME-update" ]; then action=update dir=$(dirname -- "$script"); fi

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

  version=${version#v}
  [ -z "$version" ] || is_version "$version" || misuse "'$version' is not a version, such as $VERSION"
  [ -z "$channel" ] || holds "$CHANNELS" "$channel" ||
    misuse "there is no channel '$channel', only $(commas "$CHANNELS")"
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

set_option() {
  case $1 in
    --dir) dir=$2 ;;
    --from) from=$2 ;;
    --version) version=$2 ;;
    --channel) channel=$2 ;;
    --target) target=$2 ;;
    --provenance) provenance=$2 ;;
    *) misuse "unknown option $1" ;;
  esac
  case $2 in '' | --*) misuse "$1 needs a value" ;; esac
}

# ---- Messages, lists and versions

say() { printf '%s\n' "$1"; }
warn() { printf 'warning: %s\n' "$1" >&2; }
fail() { printf 'error: %s\n' "$1" >&2; exit 1; }
misuse() { printf 'error: %s (see --help)\n' "$1" >&2; exit 2; }
have() { command -v "$1" >/dev/null 2>&1; }
holds() { case $NEWLINE$1$NEWLINE in *"$NEWLINE$2$NEWLINE"*) ;; *) return 1 ;; esac; }
commas() { joined=''; for item in $1; do joined=${joined:+$joined, }$item; done; say "$joined"; }
quoted() { case $1 in *\'*) say "'$(say "$1" | sed "s/'/'\\\\''/g")'" ;; *) say "'$1'" ;; esac; }
for_version() { say "$1" | sed "s/{version}/$2/g"; }
is_version() { case $1 in '' | [!0-9]* | *[!0-9a-z.-]* | *..*) return 1 ;; esac; }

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

choose_build() {
  if [ -n "$target" ]; then
    build=$target
    load_build "$build" || misuse "this installer has no build '$target', only $(commas "$TARGETS")"
    return
  fi
  detect_platform
  too_new=''
  for cpu in $cpus; do
    for build in $TARGETS; do
      load_build "$build"
      if [ "$build_os $build_cpu" = "$os $cpu" ] && libc_fits; then return; fi
    done
  done
  fail "$NAME $VERSION has no build for $os ${cpus%%"$NEWLINE"*}${libc:+ with $libc}${glibc:+ $glibc}$too_new.
There are builds for $(commas "$TARGETS"); --target picks one."
}

libc_fits() {
  [ -z "$build_libc" ] || [ "$build_libc" = "$libc" ] || return 1
  if [ -n "$build_glibc" ] && is_older "$glibc" "$build_glibc"; then
    too_new=" ($build needs glibc $build_glibc)"
    return 1
  fi
}

# Sets os, cpus (the best first), libc and glibc.
detect_platform() {
  libc='' glibc=''
  os=$(uname -s) cpus=$(uname -m)
  case $cpus in
    x86_64 | amd64) cpus=x64 ;;
    aarch64) cpus=arm64 ;;
    i?86) cpus=x86 ;;
    armv7* | armv8l) cpus=armv7 ;;
  esac
  case $os in
    Darwin) os=macos; detect_mac ;;
    Linux) os=linux; detect_linux ;;
    MINGW* | MSYS* | CYGWIN*) fail "on Windows, run this in PowerShell: irm $(own_url "$VERSION")/install.ps1 | iex" ;;
    *) os=$(say "$os" | tr '[:upper:]' '[:lower:]') ;;
  esac
}

detect_mac() {
  # Under Rosetta, uname says Intel.
  if [ "$(PATH=$PATH:/usr/sbin sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then cpus=arm64; fi
  cpus=$cpus${NEWLINE}universal
  if arch -x86_64 /usr/bin/true 2>/dev/null; then cpus=$cpus${NEWLINE}x64; fi
}

detect_linux() {
  # A 64-bit kernel may run a 32-bit system. An ELF file's fifth byte is 1 if it is 32-bit.
  case $cpus:$(getconf LONG_BIT 2>/dev/null || od -An -tx1 -j4 -N1 /bin/sh 2>/dev/null) in
    x64:32 | x64:*01) cpus=x86 ;;
    arm64:32 | arm64:*01) cpus=armv7 ;;
  esac
  case $(ldd --version 2>&1) in *musl*) libc=musl; return ;; esac
  # Without getconf, ask the library itself: run as a program, it prints its version.
  glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || glibc=$(
    set +f
    for file in /lib*/libc.so.6 /lib/*/libc.so.6; do "$file"; done 2>/dev/null | sed -n '1s/.*version \([0-9.]*[0-9]\).*/\1/p'
  )
  glibc=${glibc#glibc }
  libc=${glibc:+glibc}
}

# ---- Downloads

SMALL_FILE=4194304
RETURN=$(printf '\r')

own_url() { for_version "${URLS%%"$NEWLINE"*}" "$1"; }

# HTTPS, or HTTP that never leaves this machine.
is_secure() {
  case $1 in https://?*) return ;; esac
  say "$1" | grep -Eq '^http://(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?(/|$)'
}

# from_any SOURCES STEP: runs the step with each source in turn, until one serves good files.
from_any() {
  for source in $1; do
    if ("$2"); then return; fi
  done
  return 1
}

# fetch NAME LIMIT: copies a file of the source to the work folder, or sets problem.
fetch() {
  case $source in
    *://*) download "${source%/}/$1" "$work/$1" $(($2 + 1)) || return 1 ;;
    *) problem=$({ head -c $(($2 + 1)) <"$source/$1" >"$work/$1"; } 2>&1) || { problem=${problem##*: }; return 1; } ;;
  esac
  problem="it is larger than $2 bytes"
  [ $(($(wc -c <"$work/$1"))) -le "$2" ]
}

need() { fetch "$1" "$2" || fail "cannot get ${source%/}/$1: $problem"; }

# download URL FILE LIMIT: follows redirects itself, so as to judge each one.
download() {
  have curl || have wget || fail 'neither curl nor wget is installed; install one, or use --from with a folder'
  address=$1 failures=0
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    code='' cause='' failed=''
    for line in $({ { request "$address" "$3" || echo FAILED >&2; } | head -c "$3" >"$2" || echo FAILED; } 2>&1); do
      read_reply "${line%"$RETURN"}" || return 1
    done
    case $code in
      30[12378]) problem='too many redirects'; continue ;;
      200)
        # A file that was cut off at the limit is for the caller to refuse.
        if [ -z "$failed" ] || [ $(($(wc -c <"$2"))) = "$3" ]; then return; fi
        problem="the download broke off${cause:+ ($cause)}"
        ;;
      '') problem="no answer${cause:+ ($cause)}" ;;
      408 | 429 | 5??) problem="HTTP $code" ;;
      *) problem="HTTP $code"; return 1 ;;
    esac
    failures=$((failures + 1)) address=$1
    [ "$failures" -lt 3 ] || return 1
    sleep 1
  done
  return 1
}

read_reply() {
  case $1 in
    '< HTTP/'* | '  HTTP/'*) code=${1#*HTTP/* }; code=${code%%[!0-9]*} ;;
    '< '[Ll]'ocation: '* | '  '[Ll]'ocation: '*) redirect "${1#*: }" ;;
    curl:* | wget:* | head:* | ERROR:* | *'... failed: '* | *'Read error'*) cause=$(say "$1" | tr -cd ' -~') ;;
    FAILED) failed=yes ;;
  esac
}

# request URL LIMIT: writes the body to stdout, as a confined curl cannot write files, and the headers to stderr.
request() {
  if have curl; then
    curl --silent --show-error --globoff --no-location --verbose \
      --connect-timeout "$timeout" --speed-time "$timeout" --speed-limit 100 "$1"
  elif wget --version >/dev/null 2>&1; then
    https_proxy=${https_proxy:-${HTTPS_PROXY:-}} wget -S -T "$timeout" -O - --tries=1 --max-redirect=0 --progress=dot:giga "$1"
  # BusyBox follows redirects by itself, so they are judged afterwards. Some builds of it crash on -T.
  elif wget --help 2>&1 | grep -q -e '-T SEC'; then
    wget -q -S -T "$timeout" -O - "$1"
  else
    timeout $((timeout + $2 / 20000)) wget -q -S -O - "$1"
  fi
}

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

report() { printf '  %-11s %s\n' "$1" "$2"; }

# Prints the SHA-256 of its input. openssl is the fastest.
sha256_of() {
  sum=$(if have openssl; then openssl dgst -sha256 -r; elif have sha256sum; then sha256sum; else shasum -a 256; fi)
  say "${sum%% *}"
}

# check_listed NAME DIGEST: SHA256SUMS must give this file exactly one digest, and this one.
check_listed() {
  listed='' lines=$(grep -aF -e "  $1" -e " *$1" "$work/SHA256SUMS")
  for line in $lines; do
    case ${line#* ?} in "$1" | "$1$RETURN") ;; *) continue ;; esac
    [ -z "$listed" ] || fail "SHA256SUMS from $source lists $1 twice"
    listed=$(say "${line%% *}" | tr -cd ' -~' | tr A-F a-f)
  done
  [ -n "$listed" ] || fail "SHA256SUMS from $source does not list $1"
  [ "$listed" = "$2" ] || fail "checksum mismatch: SHA256SUMS from $source gives $1 another digest"
}

unchecked() {
  [ "$provenance" != require ] || fail "--provenance require: cannot check the $1: $2"
  report "$1" "not checked: $2"
}

# check_signature and check_provenance end the script when a check fails, and set passed when one passes.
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

signed_by() {
  public_key "$1" >"$work/key.pem" &&
    openssl dgst -sha256 -verify "$work/key.pem" -signature "$work/$2" "$work/SHA256SUMS" >/dev/null 2>&1 &&
    passed=yes && report signature "verified with key $1"
}

check_provenance() { report provenance 'not checked: this project has no keyless provenance'; }

# ---- Files and the receipt

# Sets dir, receipt and home. Under sudo, the caller's home is left alone.
choose_folder() {
  home=${HOME:-}
  # shellcheck disable=SC3067 # every shell has -O
  if [ -n "${SUDO_USER:-}" ] && [ ! -O "$home" ]; then home=''; fi
  if [ -z "$dir" ] && [ "$action" != install ] && have "$NAME-update"; then
    dir=$(dirname -- "$(command -v "$NAME-update")")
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
  # A link gives a folder several names, and the PATH lines hold the one that it was installed under.
  if is_same "$(recorded dir)" "$dir"; then dir=$(recorded dir); fi
}

# shellcheck disable=SC3013 # every shell has -ef
is_same() { [ "$1" -ef "$2" ]; }

recorded() { [ ! -f "$receipt" ] || sed -n "s/^$1 //p" "$receipt"; }
record() { for item in $2; do printf '%s %s\n' "$1" "$item" || return 1; done; }

# Notes each folder that it makes in made, the deepest first.
make_folder() {
  [ ! -d "$1/" ] || return 0
  case $1 in */*) ;; *) return 1 ;; esac
  make_folder "${1%/*}" && mkdir -- "$1" && made=$1$NEWLINE$made
}

remove_empty() { for folder in $1; do rmdir -- "$folder" 2>/dev/null; done; }

# Also clears away the work folders of runs that were killed.
make_work_folder() {
  clean_up
  make_folder "$1" 2>/dev/null
  work=$(mktemp -d "$1/.$NAME-install.$$.XXXXXX" 2>/dev/null) || fail "cannot write to $1; choose another folder with $2"
  (
    set +f
    for other in "$1/.$NAME-install".*.??????; do
      owner=${other%.*}
      kill -0 "${owner##*.}" || rm -rf -- "$other"
    done
  ) 2>/dev/null
}

clean_up() {
  [ -z "$work$partial" ] || rm -rf -- ${work:+"$work"} ${partial:+"$partial"}
  remove_empty "$made"
  work='' partial='' made=''
}

unpack() {
  mkdir "$work/files" && case $format in
    zip) unzip -q "$work/$archive" -d "$work/files" ;;
    *) (cd "$work/files" && tar -xzof -) <"$work/$archive" ;;
  esac
}

# The work folder is inside dir, so each program is replaced by one rename. The receipt comes last.
place_files() {
  unpack || fail "cannot unpack $archive in $dir"
  stage=$work/files/$top old_files=$(recorded file) files=./$NAME-update moves=$programs
  kept=$(version_of "$dir/$NAME-update")
  if [ -z "$kept" ] || ! is_older "$VERSION" "$kept"; then
    mv -f -- "$work/install.sh" "$stage/$NAME-update"
    moves=$moves$NEWLINE$NAME-update
  fi
  for file in $moves; do
    if [ -d "$dir/$file" ] || ! chmod 755 "$stage/$file"; then fail "cannot write $dir/$file"; fi
  done
  for file in $programs; do files=$files$NEWLINE./$file; done
  place_extras
  plan_path
  write_receipt >"$stage/${receipt##*/}" || fail "cannot write $receipt"
  for file in $moves "${receipt##*/}"; do
    mv -f -- "$stage/$file" "$dir/$file" || fail "cannot replace $dir/$file"
  done
  made=''
  for file in $old_files; do is_placed "$file" || remove_file "$file"; done
}

# By identity, not by name: the old receipt may spell a new file's path otherwise.
is_placed() (cd -- "$dir" && for new in $files; do is_same "$1" "$new" && exit 0; done)

# Man pages and completions go to the share folder beside a bin folder, or else to the user's own.
place_extras() {
  share=${home:+${XDG_DATA_HOME:-$home/.local/share}}
  case $dir in /bin | "$home/bin" | "$home/.local/bin") ;; */bin) share=${dir%/bin}/share ;; esac
  for extra in ${share:+$extras}; do
    file=$share/${extra#*:} partial=$share/${extra#*:}.$$.new
    if { [ ! -d "$file" ] && make_folder "${file%/*}" && cp -- "$stage/${extra%:*}" "$partial" &&
      chmod 644 "$partial" && mv -f -- "$partial" "$file"; } 2>/dev/null; then
      files=$files$NEWLINE$file
    else
      rm -f -- "$partial" 2>/dev/null
      warn "cannot write $file"
    fi
    partial=''
  done
}

write_receipt() {
  if [ -n "$version" ] || [ "$action" = update ]; then channel=${channel:-$(recorded channel)}; fi
  record schema 1 && record version "$VERSION" && record dir "$dir" && record channel "$channel" &&
    record target "$target" && record modify-path "$modify_path" && record file "$files" &&
    record provenance "$([ "$provenance" != require ] || echo require)" &&
    record profile "$profiles" && record profile "$(recorded profile)" &&
    record new-profile "$new_profiles" && record new-profile "$(recorded new-profile)" &&
    record folder "$made" && record folder "$(recorded folder)"
}

remove_file() { (cd -- "$dir" && rm -f -- "$1") || fail "cannot remove $1"; }

uninstall() {
  installed=$(recorded version) folders=$(recorded folder)
  restore_profiles
  for file in $(recorded file) "$receipt"; do remove_file "$file"; done
  remove_empty "$folders"
  say "Removed $NAME $installed from $dir"
}

# ---- PATH

on_path() { case :$PATH: in *:"$dir":* | *:"$dir"/:*) ;; *) return 1 ;; esac; }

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

# The start-up files of the login shell, and of other shells that have been set up.
startup_files() {
  login=${SHELL:-sh} zshrc=${ZDOTDIR:-$home}/.zshrc fish=${XDG_CONFIG_HOME:-$home/.config}/fish
  for file in .bash_profile .bash_login .bashrc; do
    [ ! -f "$home/$file" ] || say "$home/$file"
  done
  case ${login##*/} in zsh | fish) [ ! -f "$home/.profile" ] || say "$home/.profile" ;; *) say "$home/.profile" ;; esac
  if [ "${login##*/}" = zsh ] || [ -f "$zshrc" ]; then say "$zshrc"; fi
  if [ "${login##*/}" = fish ] || [ -d "$fish" ]; then say "$fish/conf.d/$NAME-path.fish"; fi
}

# Sets profiles to the files that lack the line, and new_profiles to those of them that do not exist.
plan_path() {
  profiles='' new_profiles='' has_line=''
  case $dir in *:*) return ;; esac
  if on_path || [ "$modify_path" = no ] || [ -n "${GITHUB_PATH:-}" ] || [ -z "$home" ]; then return; fi
  for file in $(startup_files); do
    if grep -qsxF -e "$(path_line "$file")" "$file"; then has_line=yes; continue; fi
    make_folder "${file%/*}" 2>/dev/null
    profiles=$profiles$NEWLINE$file
    [ -e "$file" ] || [ -L "$file" ] || new_profiles=$new_profiles$NEWLINE$file
  done
}

add_to_path() {
  for file in $profiles; do
    # A last line may lack its line break.
    unended=$(tail -c 1 "$file" 2>/dev/null) line=$(path_line "$file")
    if (say "${unended:+$NEWLINE}$line" >>"$file") 2>/dev/null; then
      has_line=yes
      say "Added it to PATH in $file"
    else
      warn "cannot add it to PATH in $file"
    fi
  done
  if on_path; then
    :
  elif [ -n "${GITHUB_PATH:-}" ] && [ "$modify_path" != no ]; then
    grep -qsxF -e "$dir" "$GITHUB_PATH" || say "$dir" >>"$GITHUB_PATH" || fail "cannot write $GITHUB_PATH"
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

# Takes the line out of each file, keeping the file's mode and any link to it.
restore_profiles() {
  for profile in $(recorded profile); do
    line=$(path_line "$profile") file=$profile
    grep -qsxF -e "$line" "$file" || continue
    [ ! -L "$file" ] || file=$(readlink -f "$file")
    partial=$file.$$.new
    if ! { [ -w "$file" ] && cp -p "$file" "$partial" && { grep -avxF -e "$line" "$file" >"$partial" || [ $? = 1 ]; } &&
      mv -f "$partial" "$file"; }; then
      rm -f "$partial"
      warn "cannot edit $profile; remove the line that ends with 'added by the $NAME installer'"
    elif [ ! -s "$file" ] && holds "$(recorded new-profile)" "$profile"; then
      rm -f "$profile"
    fi
  done
}

# ---- Other releases

# Prints the version that an installer of this project names in its second line.
version_of() {
  [ -f "$1" ] || return 0
  line=$(head -n 2 <"$1" | tail -n +2 | head -c 1000 | tr -d '\000')
  line=${line#"# release: $NAME "}
  if is_version "${line%% *}" && [ "${line#* }" = "$REPOSITORY" ]; then say "${line%% *}"; fi
}

# Gets the installer that was asked for and, unless nothing will run it, proves that this project signed it.
fetch_installer() {
  need install.sh "$SMALL_FILE"
  offered=$(version_of "$work/install.sh")
  [ -n "$offered" ] || fail "install.sh from $source is not an installer of $NAME ($REPOSITORY)"
  [ "$offered" = "${version:-$offered}" ] || fail "install.sh from $source is for version $offered, not $version"
  if [ "$offered" = "$VERSION" ] || is_current; then return; fi
  say "Checking the installer of $NAME $offered"
  need SHA256SUMS "$SMALL_FILE"
  passed=''
  check_signature
  if [ "$provenance" != skip ] || [ -z "$passed" ]; then check_provenance "$offered"; fi
  [ -n "$passed" ] || fail "nothing on this machine can check the installer of $NAME $offered, so it was not run.
Install a verifier named above, or trust the download and run:
  curl -fsSL $(own_url "$offered")/install.sh | sh -s -- --dir $(quoted "$dir")"
  check_listed install.sh "$(sha256_of <"$work/install.sh")"
}

is_current() {
  [ "$action" = update ] && [ -z "$version" ] && [ "$offered" = "$installed" ] &&
    [ "${channel:-$followed}" = "$followed" ]
}

# Returns only if the release asked for is this script's own.
hand_over() {
  installed=$(recorded version) followed=$(recorded channel)
  followed=${followed:-latest}
  if [ -n "$version" ]; then
    sources=${from:-$(for_version "$URLS" "$version")}
  elif [ -n "$from" ] && [ -z "$channel" ]; then
    sources=$from
  else
    sources=$(say "$CHANNEL_URL" | sed "s/{channel}/${channel:-$followed}/")
  fi
  make_work_folder "${TMPDIR:-/tmp}" TMPDIR
  from_any "$sources" fetch_installer || fail 'nothing was installed'
  offered=$(version_of "$work/install.sh")
  if is_current; then say "$NAME $installed is up to date"; exit 0; fi
  # Nobody signs a channel's pointer, so only the user may choose an older release.
  if [ "$action" = update ] && [ -z "$version" ] && is_older "$offered" "$installed"; then
    fail "the channel went back: it offers $NAME $offered, which is older than the installed $installed.
To accept that, run: $(quoted "$dir/$NAME-update") --version $offered${channel:+ --channel $channel}${from:+ --from $(quoted "$from")}"
  fi
  [ "$offered" != "$VERSION" ] || return 0
  HELLO_INSTALL_DIR=$dir HELLO_DOWNLOAD_URL=$from HELLO_VERSION=$offered HELLO_CHANNEL=$channel \
    HELLO_TARGET=$target HELLO_PROVENANCE=$provenance HELLO_NO_MODIFY_PATH=$modify_path \
    sh "$work/install.sh"
  exit $?
}

# ---- This release's installation

is_this_script() {
  [ -f "$1" ] && [ "$(sed "s/^SCRIPT_DIGEST=$SCRIPT_DIGEST\$/SCRIPT_DIGEST=/" <"$1" | sha256_of)" = "$SCRIPT_DIGEST" ]
}

fetch_release() {
  need SHA256SUMS "$SMALL_FILE"
  check_listed "$archive" "$digest"
  need "$archive" "$size"
  [ "$(sha256_of <"$work/$archive")" = "$digest" ] ||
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
  [ ! -f "$script" ] || cp -- "$script" "$work/install.sh" 2>/dev/null
  is_this_script "$work/install.sh" && return
  rm -f "$work/install.sh"
  need install.sh "$SMALL_FILE"
  is_this_script "$work/install.sh" || fail "install.sh from $source differs from the script that is running"
}

install_release() {
  choose_build
  [ "$format" != zip ] || have unzip || fail "unzip is not installed, and $archive needs it"
  say "Installing $NAME $VERSION for $build"
  make_work_folder "$dir" --dir
  from_any "${from:-$(for_version "$URLS" "$VERSION")}" fetch_release || fail 'nothing was installed'
  place_files
  say "Installed $(commas "$programs") in $dir"
  add_to_path
}

main() {
  work='' partial='' made=''
  trap clean_up EXIT
  trap 'clean_up; exit 1' HUP INT PIPE TERM
  read_options "$@"
  choose_folder
  [ "$action" = install ] || [ -f "$receipt" ] ||
    fail "this installer has not installed $NAME in $dir; name its folder with --dir"
  if [ "$action" = uninstall ]; then uninstall; return; fi

  have sha256sum || have shasum || have openssl ||
    fail 'cannot check any checksum: install sha256sum, shasum or openssl'
  if [ "$action" = update ]; then
    target=${target:-$(recorded target)}
    provenance=${provenance:-$(recorded provenance)}
    modify_path=${modify_path:-$(recorded modify-path)}
  fi
  if [ "$version" != "$VERSION" ] && { [ -n "$version$channel" ] || [ "$action" = update ]; }; then hand_over; fi
  install_release
}

main "$@"
}
