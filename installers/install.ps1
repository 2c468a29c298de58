# For Windows PowerShell 5.1 and PowerShell 7, as a file or through iex.
# release: hello 1.2.0 https://github.com/acme/hello
# protocol: 2
#
# Installs the release named above, after checking it. Run with -Help for the options.
# Written by relkit. Start reading at Invoke-Main, at the end.
#
# $Run holds the options, and what this run has found and made. Each function's comment says what it
# reads and sets there.
#
# The braces keep names out of the caller's session, and make a cut download run nothing.
try { & {
[CmdletBinding(PositionalBinding = $false)]
param(
  [string] $Dir,
  [string] $From = $env:HELLO_DOWNLOAD_URL,
  [string] $Version = $env:HELLO_VERSION,
  [string] $Channel = $env:HELLO_CHANNEL,
  [string] $Target = $env:HELLO_TARGET,
  [string] $Provenance = $env:HELLO_PROVENANCE,
  [switch] $NoModifyPath = ("$env:HELLO_NO_MODIFY_PATH" -notin '', '0', 'false'),
  [switch] $Update,
  [switch] $Uninstall,
  [switch] $Help,
  [Parameter(ValueFromRemainingArguments = $true)] $Unknown
)
Set-StrictMode -Off
$ErrorActionPreference = 'Stop'

# ---- This release

$Name = 'hello'
$Release = @{
  Version = '1.2.0'
  Description = 'Print a greeting'
  Repository = 'https://github.com/acme/hello'
  # Where any version's files are, and the mirrors to try next.
  Urls = @('https://github.com/acme/hello/releases/download/v{version}')
  Channels = @('beta', 'latest')
  ChannelUrl = 'https://raw.githubusercontent.com/acme/homebrew-tap/HEAD/hello/{channel}'
  WithdrawalsUrl = 'https://raw.githubusercontent.com/acme/homebrew-tap/HEAD/hello/channels.json'
}

$Trust = @{
  # Any one of these ECDSA P-256 keys must sign.
  PublicKeys = @(
    @{
      Id = '21af110aa3ea3b97'
      X = '3ed113b7883b4c590638379db0c21cda16742ed0255048bf433391d374bc21d1'
      Y = '9099209accc4c8a224c843afa4f4c68a090d04da5e9889dae2f8eefce82a3740'
    }
  )
  # This workflow must sign, on this ref, in the Sigstore whose trusted_root.json has this digest.
  Workflow = '.github/workflows/release.yml'
  Ref = 'refs/tags/v{version}'
  Issuer = 'https://token.actions.githubusercontent.com'
  RootDigest = 'ca3d163bab055381827226140568f3bef7eaac187cebd76878e0b63e9e442356'
}

$AllBuilds = @(
  @{
    Target = 'windows-x64'; Cpu = 'x64'
    Archive = 'hello-windows-x64.zip'; Format = 'zip'; Size = 927; Folder = ''
    Digest = '2f5addcd1844a595f203a43dc8e3b74c9ac3577d9d67dfa707b461388e1fa7a9'
    Programs = @('hello.exe')
    Completions = @('completions/hello.ps1')
  }
)

# ---- Options

# Prints the help.
function Show-Help {
  Write-Host "Installs $Name $($Release.Version)$(if ($Release.Description) { ': ' + $Release.Description })

  -Dir DIR          Where the programs go                           HELLO_INSTALL_DIR
                    (default: %LOCALAPPDATA%\Programs\$Name)
  -From URL-or-DIR  Where the release's files are                   HELLO_DOWNLOAD_URL
  -Version V        Install another version                         HELLO_VERSION
  -Channel C        Install from a channel, and follow it           HELLO_CHANNEL
  -Target T         Install this build, whatever the machine is     HELLO_TARGET
  -Provenance MODE  Signature checks: auto, require or skip         HELLO_PROVENANCE
  -NoModifyPath     Leave PATH alone                                HELLO_NO_MODIFY_PATH
  -Update           Move to the channel's release; never goes down
  -Uninstall        Remove what was installed

Channels: $($Release.Channels -join ', ')
Targets:  $(Get-Targets)
HELLO_TRUSTED_ROOT names a Sigstore trusted root to use in place of the release's.
HELLO_TIMEOUT is the seconds that a download may stall (default: 15).

Examples:
  .\install.ps1 -Dir C:\Tools -Provenance require
  $Name-update
  $Name-update -Uninstall"
}

# Returns the options, from the script's parameters and the environment. They become $Run.
function Read-Options {
  $isKeptCopy = [IO.Path]::GetFileName($Self.File) -eq $KeptCopy
  $options = @{
    Update = $Update -or $isKeptCopy
    Dir = Select-First $Dir $(if ($isKeptCopy) { [IO.Path]::GetDirectoryName($Self.File) }) $env:HELLO_INSTALL_DIR
    From = $From
    Version = $Version -creplace '^v'
    Channel = $Channel
    Target = $Target
    Provenance = $Provenance
    NoModifyPath = [bool] $NoModifyPath
    Timeout = Select-First $env:HELLO_TIMEOUT '15'
  }
  if ($null -ne $Unknown) { Stop-Misuse "unknown option $($Unknown[0])" }
  if ($Version -and $options.Version -cnotmatch "^$VersionPattern\z") {
    Stop-Misuse "'$Version' is not a version, such as $($Release.Version)"
  }
  if ($Channel -and $options.Channel -cnotin $Release.Channels) {
    Stop-Misuse "there is no channel '$Channel', only $($Release.Channels -join ', ')"
  }
  if ($Provenance -notin '', 'auto', 'require', 'skip') { Stop-Misuse '-Provenance takes auto, require or skip' }
  if ($options.Timeout -notmatch '^[1-9][0-9]{0,5}$') { Stop-Misuse 'HELLO_TIMEOUT takes a number of seconds' }
  $options.TrustedRoot = Get-FullPath $env:HELLO_TRUSTED_ROOT
  if ($options.TrustedRoot -and -not [IO.File]::Exists($options.TrustedRoot)) {
    Stop-Misuse "HELLO_TRUSTED_ROOT: there is no file $($options.TrustedRoot)"
  }
  if ($From -match '://[^/]*@') { Stop-Misuse '-From cannot hold a user name or password' }
  if ($From.Contains('://')) {
    if (-not (Test-Secure $From)) { Stop-Misuse "-From takes an HTTPS address or a folder, not $From" }
  } elseif ($From) {
    $options.From = Get-FullPath $From
    if (-not [IO.Directory]::Exists($options.From)) { Stop-Misuse "-From: there is no folder $From" }
  }
  $options
}

# ---- Messages, paths, versions and programs. These set nothing.

$VersionPattern = '[0-9](\.?[0-9A-Za-z+-])*'

function Write-Problem($message) { [Console]::Error.WriteLine($message) }
function Stop-Misuse($message) { throw [ArgumentException] "$message (see -Help)" }
function Select-First { $args | Where-Object { $_ } | Select-Object -First 1 }
function Format-Quoted($text) { "'" + ($text -replace '[''\u2018-\u201b]', '$0$0') + "'" }
function Get-OwnUrl($versionText) { $Release.Urls[0].Replace('{version}', $versionText) }

# Drops the control characters, so that a server's text cannot steer the terminal.
function Format-Printable($text) { "$text" -replace '[\p{C}\p{Zl}\p{Zp}]' }

# Passes over empty and relative entries in PATH, which would run programs from the current folder.
function Find-Program($program) {
  $wholePath, $separator = $env:PATH, [IO.Path]::PathSeparator
  try {
    $env:PATH = @("$wholePath".Split($separator) -match '^"?([a-z]:)?[\\/]') -join $separator
    (Get-Command $program -CommandType Application -ErrorAction Ignore | Select-Object -First 1).Path
  } finally { $env:PATH = $wholePath }
}

# From PowerShell's current folder, which is not the process's, and with no wildcards.
function Get-FullPath($path) {
  if (-not $path) { return }
  [IO.Path]::GetFullPath($ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($path))
}

# Spells a version so that text order is version order: dev, other labels by the alphabet, the release, post.
function ConvertTo-Sortable($versionText) {
  $null = $versionText.Split('+')[0].ToLowerInvariant() -match '^([0-9.]*[0-9])[.-]?(.*)$'
  $numbers, $suffix = $Matches[1], $Matches[2]
  $key = -join (($numbers.Split('.') + @('0') * 8)[0..7] | ForEach-Object { $_.PadLeft(18, '0') })
  if (-not $suffix) { return $key + '4' }
  $fields = @(($suffix -creplace '(?<=^|\.)([a-z]+)([0-9]+)(?=\.|$)', '$1.$2').Split('.'))
  if ($fields.Count -eq 1) { $fields += '0' }
  $fields[0] = $fields[0] -creplace '^a$', 'alpha' -creplace '^b$', 'beta'
  foreach ($field in $fields) {
    if ($field -ceq 'dev') { $key += '0' }
    elseif ($field -ceq 'post') { $key += '5' }
    elseif ($field -match '^[0-9]+$') { $key += '2' + $field.PadLeft(18, '0') }
    else { $key += "3$field!" }
  }
  $key + '1'
}

function Test-Prerelease($versionText) { Test-Older $versionText ($versionText -replace '[^0-9.].*') }

function Test-Older($one, $other) {
  [string]::CompareOrdinal((ConvertTo-Sortable $one), (ConvertTo-Sortable $other)) -lt 0
}

# Runs a program in a runspace of its own, which can be stopped. Returns Passed, TimedOut and the Lines that it wrote.
# By default it has four times a download's time, from $Run.Timeout.
function Invoke-Program($program, $arguments, $seconds = 4 * $Run.Timeout) {
  $shell = [powershell]::Create().AddScript({
    param($program, $arguments)
    $global:LASTEXITCODE = -1
    $lines = & $program @arguments 2>&1 | ForEach-Object { "$_" }
    @{ Passed = $global:LASTEXITCODE -eq 0; Lines = @($lines) }
  }).AddArgument($program).AddArgument(@($arguments))
  $call = $shell.BeginInvoke()
  if ($call.AsyncWaitHandle.WaitOne([timespan]::FromSeconds($seconds))) {
    try { return $shell.EndInvoke($call)[0] } finally { $shell.Dispose() }
  }
  $null = $shell.BeginStop($null, $null).AsyncWaitHandle.WaitOne(5000)
  @{ Passed = $false; TimedOut = $true; Lines = @("$program did not finish") }
}

# ---- Which build fits this machine

# Whether this is Windows.
function Test-Windows { [Environment]::OSVersion.Platform -eq 'Win32NT' }

# Returns the CPUs whose programs run here, the best first.
function Get-Cpus {
  # An emulated PowerShell's variables name the emulated CPU; the registry names the real one.
  $key = 'HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\Session Manager\Environment'
  $real = if (Test-Windows) { [Microsoft.Win32.Registry]::GetValue($key, 'PROCESSOR_ARCHITECTURE', $null) }
  $runsX64 = -not (Test-Windows) -or [Environment]::OSVersion.Version.Build -ge 22000
  switch (Select-First $real $env:PROCESSOR_ARCHITEW6432 $env:PROCESSOR_ARCHITECTURE) {
    'ARM64' { 'arm64'; if ($runsX64) { 'x64' }; 'x86' }
    'AMD64' { 'x64'; 'x86' }
    'x86' { 'x86' }
  }
}

function Get-Targets { ($AllBuilds.Target | Select-Object -Unique) -join ', ' }

# Returns the name of the best target for this machine. Reads $Run.Target.
function Select-Target {
  if ($Run.Target -in $AllBuilds.Target) { return $Run.Target }
  if ($Run.Target) { Stop-Misuse "this installer has no build '$($Run.Target)', only $(Get-Targets)" }
  $cpus = @(Get-Cpus)
  if (-not $cpus) { throw "this installer is for Windows ($(Get-Targets)); on other systems, use install.sh" }
  foreach ($cpu in $cpus) {
    foreach ($build in $AllBuilds) { if ($build.Cpu -eq $cpu) { return $build.Target } }
  }
  throw "$Name $($Release.Version) has no build for windows $($cpus[0]).`nThere are builds for $(Get-Targets); -Target picks one."
}

# Returns that target's build.
function Select-Build {
  $chosen = Select-Target
  $forms = @($AllBuilds | Where-Object { $_.Target -eq $chosen })
  $forms[0]
}

# ---- Downloads

$SmallFile = 4MB

# Whether the address is HTTPS, or HTTP that never leaves this machine.
function Test-Secure([string] $url) {
  $url -match '^https://.|^http://(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?(/|$)'
}

# Runs the step with each source in turn, until one serves good files.
function Invoke-FromAny($candidates, $step) {
  $problem = $null
  foreach ($source in $candidates) {
    if ($problem) { Write-Problem "error: $problem" }
    try { return & $step $source } catch { $problem = $_.Exception.Message }
  }
  throw "$problem`nerror: nothing was installed"
}

# Copies a file of the source to $Run.Work, and returns its path there.
function Get-File($source, $file, $limit) {
  $path = [IO.Path]::Combine($Run.Work, $file)
  $address = "$($source.TrimEnd('/'))/$file"
  foreach ($attempt in 1..3) {
    try {
      if ($source.Contains('://')) { Save-Download $address $path $limit }
      else { Save-Stream ([IO.File]::OpenRead($address)) $path $limit }
      return $path
    } catch {
      $cause = $_.Exception.GetBaseException()
      if ($attempt -eq 3 -or $cause -is [IO.InvalidDataException] -or -not $source.Contains('://')) {
        if ($cause.Message -eq 'HTTP 404' -and $file -in 'SHA256SUMS', 'install.ps1' -and $source.StartsWith("$($Release.Repository)/")) {
          throw ("cannot get ${address}: HTTP 404.`nIf the repository is private, its releases need project.private = true. " +
            "Until then, use 'gh release download' and -From.")
        }
        throw "cannot get ${address}: $(Format-Printable $cause.Message)"
      }
    }
    Start-Sleep -Seconds 1
  }
}

# Throws a fault that another try would not change.
function Stop-Download($message) { throw [IO.InvalidDataException] $message }

# Returns the task's result. Reads $Run.Timeout.
function Wait-Answer($task) {
  if (-not $task.Wait(1000 * $Run.Timeout)) { throw "no answer for $($Run.Timeout) seconds" }
  $task.Result
}

# Downloads to a file. Follows redirects itself, so as to judge each one. Sets $Run.Address to the last.
function Save-Download([uri] $address, $path, $limit) {
  foreach ($hop in 1..10) {
    $client = New-Client $address
    $Run.Address = $address.AbsoluteUri
    try {
      $reply = Wait-Answer $client.GetAsync($address, [Net.Http.HttpCompletionOption]::ResponseHeadersRead)
      $code = [int] $reply.StatusCode
      if ($code -eq 200) {
        Save-Stream (Wait-Answer $reply.Content.ReadAsStreamAsync()) $path $limit
        if ([IO.FileInfo]::new($path).Length -lt $reply.Content.Headers.ContentLength) { throw 'the download broke off' }
        return
      }
      if ($code -in 408, 429 -or $code -ge 500) { throw "HTTP $code" }
      if ($code -notin 301, 302, 303, 307, 308 -or -not $reply.Headers.Location) { Stop-Download "HTTP $code" }
      $next = [uri]::new($address, $reply.Headers.Location)
      if (-not (Test-Secure $next.AbsoluteUri) -or $next.Scheme -notin 'https', $address.Scheme) {
        Stop-Download 'it redirects to plain HTTP'
      }
      $address = $next
    } finally { $client.Dispose() }
  }
  Stop-Download 'too many redirects'
}

# Copies a stream to a file, and gives up below 100 bytes a second. Reads $Run.Timeout.
function Save-Stream($stream, $path, $limit) {
  $buffer = [byte[]]::new(1MB)
  $output = [IO.File]::Create($path)
  $clock, $sizeThen = [Diagnostics.Stopwatch]::StartNew(), 0
  try {
    while ($true) {
      try { $count = Wait-Answer $stream.ReadAsync($buffer, 0, $buffer.Length) }
      catch { throw "the download broke off ($($_.Exception.GetBaseException().Message))" }
      if (-not $count) { return }
      if ($output.Length + $count -gt $limit) { Stop-Download "it is larger than $limit bytes" }
      $output.Write($buffer, 0, $count)
      if ($clock.Elapsed.TotalSeconds -lt $Run.Timeout) { continue }
      if ($output.Length - $sizeThen -lt 100 * $Run.Timeout) { throw 'the download broke off (too slow)' }
      $clock.Restart()
      $sizeThen = $output.Length
    }
  } finally { $stream.Dispose(); $output.Dispose() }
}

# Returns an HTTP client. Windows PowerShell reads no proxy variables, and may have TLS 1.2 turned off.
function New-Client([uri] $address) {
  if ($PSVersionTable.PSVersion.Major -lt 6) { Add-Type -AssemblyName System.Net.Http }
  if ([int] [Net.ServicePointManager]::SecurityProtocol) {
    [Net.ServicePointManager]::SecurityProtocol = [Net.ServicePointManager]::SecurityProtocol -bor [Net.SecurityProtocolType]::Tls12
  }
  $handler = [Net.Http.HttpClientHandler]::new()
  $handler.AllowAutoRedirect = $false
  $proxy = if ($address.Scheme -eq 'https') { Select-First $env:https_proxy $env:HTTPS_PROXY } else { $env:http_proxy }
  foreach ($suffix in "$(Select-First $env:no_proxy $env:NO_PROXY)".Split(',')) {
    if (".$($address.Host)" -like "*.$($suffix.Trim(' .'))") { $handler.UseProxy = $false }
  }
  if ($proxy -and $handler.UseProxy) {
    $proxy = [uri] ($proxy -replace '^(?!\w+://)', 'http://')
    $handler.Proxy = [Net.WebProxy]::new("$($proxy.Scheme)://$($proxy.Authority)")
    $user, $password = $proxy.UserInfo -split ':', 2 | ForEach-Object { [uri]::UnescapeDataString($_) }
    if ($user) { $handler.Proxy.Credentials = [Net.NetworkCredential]::new($user, "$password") }
  }
  [Net.Http.HttpClient]::new($handler)
}

# ---- Checks

# These read only their arguments.
function Write-Check($check, $result) { Write-Host ('  {0,-11} {1}' -f $check, $result) }
function ConvertTo-Hex($bytes) { -join ($bytes | ForEach-Object { $_.ToString('x2') }) }
function ConvertFrom-Hex($hex) { , [byte[]] ([regex]::Matches($hex, '..') | ForEach-Object { [Convert]::ToByte($_.Value, 16) }) }

# Returns a file's digest in hex.
function Get-Sha256($path) {
  $stream = [IO.File]::OpenRead($path)
  try { ConvertTo-Hex ([Security.Cryptography.SHA256]::Create().ComputeHash($stream)) } finally { $stream.Dispose() }
}

# SHA256SUMS must give this file exactly one digest, and this one.
function Assert-Listed($source, $sums, $file, $digest) {
  $lines = [regex]::Matches([IO.File]::ReadAllText($sums), "(?m)^(\S+) [ *]$([regex]::Escape($file))\r?$")
  if ($lines.Count -eq 0) { throw "SHA256SUMS from $source does not list $file" }
  if ($lines.Count -gt 1) { throw "SHA256SUMS from $source lists $file twice" }
  if (-not $lines[0].Groups[1].Value.Equals($digest, 'OrdinalIgnoreCase')) {
    throw "checksum mismatch: SHA256SUMS from $source gives $file another digest"
  }
}

# Says that a check did not run, or refuses where checks are required. Reads $Run.Provenance.
function Skip-Check($check, $reason) {
  if ($Run.Provenance -eq 'require') { throw "-Provenance require: cannot check the ${check}: $reason" }
  Write-Check $check "not checked: $reason"
}

# Throws unless a trusted key signed the sums, or nothing can check that. Returns true if one did.
function Confirm-Signature($source, $sums) {
  if (-not ('Security.Cryptography.ECParameters' -as [type])) { return Skip-Check signature 'it takes .NET 4.7 or later' }
  $signature = Get-File $source SHA256SUMS.sig $SmallFile
  foreach ($key in $Trust.PublicKeys) {
    if (Test-SignedBy $key $signature $sums) { return $true }
  }
  # While a project changes keys, each further key has a file of its own.
  foreach ($key in $Trust.PublicKeys) {
    try { $signature = Get-File $source "SHA256SUMS.$($key.Id).sig" $SmallFile } catch { continue }
    if (Test-SignedBy $key $signature $sums) { return $true }
  }
  throw "the signature of SHA256SUMS from $source is not by a key that this installer trusts"
}

# Whether this key made the signature; says so if it did.
function Test-SignedBy($key, $signature, $sums) {
  $pair = ConvertFrom-Der ([IO.File]::ReadAllBytes($signature))
  if (-not $pair) { return $false }
  $point = New-Object Security.Cryptography.ECPoint
  $point.X = ConvertFrom-Hex $key.X
  $point.Y = ConvertFrom-Hex $key.Y
  $parameters = New-Object Security.Cryptography.ECParameters
  $parameters.Curve = [Security.Cryptography.ECCurve+NamedCurves]::nistP256
  $parameters.Q = $point
  $verifier = [Security.Cryptography.ECDsa]::Create($parameters)
  $sha256 = [Security.Cryptography.HashAlgorithmName]::SHA256
  if (-not $verifier.VerifyData([IO.File]::ReadAllBytes($sums), (ConvertFrom-Hex $pair), $sha256)) { return $false }
  Write-Check signature "verified with key $($key.Id)"
  $true
}

# A DER signature is 30 LENGTH 02 LENGTH R 02 LENGTH S; .NET wants R and S alone, of 32 bytes each.
function ConvertFrom-Der($der) {
  if ($der.Length -notin 8..72 -or $der[0] -ne 0x30 -or $der[1] -ne $der.Length - 2) { return }
  $at, $pair = 2, ''
  foreach ($half in 'R', 'S') {
    $end = $at + 2 + $der[$at + 1]
    if ($der[$at] -ne 2 -or $end -gt $der.Length) { return }
    $pair += (ConvertTo-Hex $der[($at + 2)..($end - 1)]).TrimStart('0').PadLeft(64, '0')
    $at = $end
  }
  if ($at -eq $der.Length -and $pair.Length -eq 128) { $pair }
}

# ---- Keyless provenance

# Throws unless the trusted workflow of this repository attested the sums, or nothing can check that.
# Returns true if it did. Reads $Run.TrustedRoot and $Run.Work.
function Confirm-Provenance($source, $sums, $versionText, $repository) {
  $verifier = Find-Verifier '2.68' '2.4.1'
  if (-not $verifier) { return Skip-Check provenance 'it takes a recent gh, cosign or relkit' }
  $bundle = Get-File $source provenance.sigstore.json $SmallFile
  # An entry of this version is in Rekor v2.
  if ([IO.File]::ReadAllText($bundle) -match '"version": *"0\.0\.2"') { $verifier = Find-Verifier '2.83' '2.6' }
  if (-not $verifier) { return Skip-Check provenance 'this release takes gh 2.83, cosign 2.6 or relkit' }
  $claim = @{ Sums = $sums; Bundle = $bundle; Repository = $repository; Ref = $Trust.Ref.Replace('{version}', $versionText) }
  $root = @{ Path = $Run.TrustedRoot }
  if (-not $root.Path) { $root = Find-Root $source $versionText }
  $result = if ($root.Path) { Invoke-Verifier $verifier $claim $root.Path }
  # Sigstore may have changed its keys. The verifier then asks Sigstore itself, as no release may vouch for its own root.
  if (-not $result.Passed -and $root.ReleaseHasOther) {
    try { Save-Download 'https://tuf-repo-cdn.sigstore.dev/timestamp.json' "$($Run.Work)/timestamp" $SmallFile }
    catch { return Skip-Check provenance "it takes another trusted root than this installer's, and Sigstore is out of reach" }
    $result = Invoke-Verifier $verifier $claim
  }
  if ($result.TimedOut) { return Skip-Check provenance "$verifier did not finish" }
  if (-not $result.Passed) {
    $result.Lines | Select-Object -Last 8 | Where-Object { $_ } | ForEach-Object { Write-Problem "    $(Format-Printable $_)" }
    throw "$verifier did not accept the provenance from $source as that of $($Trust.Workflow) on $($claim.Ref)"
  }
  Write-Check provenance "verified by ${verifier}: $($Trust.Workflow) on $($claim.Ref)"
  $true
}

# Gets the root that this script names, and never uses another release's. Returns its Path if it is to be had,
# and ReleaseHasOther if the release has not this one.
function Find-Root($source, $versionText) {
  function Get-OwnRoot($place) {
    $path = Get-File $place trusted_root.json $SmallFile
    if ((Get-Sha256 $path) -ne $Trust.RootDigest) { throw "checksum mismatch: trusted_root.json from $place is not the file that was released" }
    $path
  }
  try { return @{ Path = Get-OwnRoot $source } }
  catch { if ($versionText -eq $Release.Version -and $Trust.RootDigest) { throw } }
  $path = try { Get-OwnRoot (Get-OwnUrl $Release.Version) } catch { $null }
  @{ Path = $path; ReleaseHasOther = $true }
}

# Returns the repository whose workflow must have signed an installer. That may name another than this script
# does, if GitHub sends the one name on to the other.
function Get-SigningRepository($installer, $versionText) {
  $lines = [IO.File]::ReadAllLines($installer)
  $named = $lines[1].Split(' ')[-1]
  if ($lines[3] -cmatch '^# moved to: (\S+)$') { $named = $Matches[1] }
  if ($named -ceq $Release.Repository -or (Test-LeadsTo $Release.Repository $named)) { return $named }
  $Release.Repository
}

# Reads $Run.Work, and the $Run.Address that the download sets.
function Test-LeadsTo($start, $end) {
  try { Save-Download $start "$($Run.Work)/page" 1 } catch { }
  $Run.Address -ceq $end
}

# Returns the first verifier that is at least that recent.
function Find-Verifier([version] $oldestGh, [version] $oldestCosign) {
  function Test-Recent($program, $argument, $oldest, [version] $found) {
    $text = "$((Invoke-Program (Find-Program $program) @($argument)).Lines)"
    if ($text -match '(gh version|GitVersion:) +v?([0-9]+\.[0-9]+\.[0-9]+)') { $found = $Matches[2] }
    $found -ge $oldest
  }
  if ((Get-Usage gh 'attestation verify') -match '--source-ref' -and (Test-Recent gh '--version' $oldestGh $oldestGh)) { return 'gh' }
  $usage = Get-Usage cosign 'verify-blob-attestation'
  # Some distributions' builds name no version. This option came with 2.6.
  $guess = if ($usage -match '--digestAlg') { '2.6' } else { '2.5' }
  if ($usage -match '--trusted-root' -and (Test-Recent cosign 'version' $oldestCosign $guess)) { return 'cosign' }
  if ((Get-Usage relkit 'verify') -match '--signer-workflow') { return 'relkit' }
}

# Returns a command's help. Another program of the same name does not list the options looked for.
function Get-Usage($program, $command) {
  if (Find-Program $program) { (Invoke-Program (Find-Program $program) "$command --help".Split(' ')).Lines -join "`n" }
}

# Writes roots to $Run.Work, one a line, as gh reads them. cosign reads only one, and gh puts Sigstore's own first.
function Save-Roots($root, $count) {
  $roots = [IO.File]::ReadAllText($root).Trim() -replace '\s*\n\s*' -split '(?<=\})(?=\{)'
  $path = [IO.Path]::Combine($Run.Work, 'roots.jsonl')
  [IO.File]::WriteAllLines($path, [string[]] ($roots | Select-Object -First $count))
  $path
}

# Returns the verifier's result, under this root or else its own.
function Invoke-Verifier($verifier, $claim, $root) {
  $ownerAndName = $claim.Repository -replace '^\w+://[^/]+/'
  $identity = "$($claim.Repository)/$($Trust.Workflow)@$($claim.Ref)"
  $arguments = switch ($verifier) {
    'gh' {
      'attestation', 'verify', $claim.Sums, '--bundle', $claim.Bundle, '--hostname', 'github.com', '--repo', $ownerAndName
      '--cert-identity', $identity, '--source-ref', $claim.Ref, '--cert-oidc-issuer', $Trust.Issuer
      if ($root) { '--custom-trusted-root', (Save-Roots $root 100) }
    }
    'cosign' {
      'verify-blob-attestation', '--bundle', $claim.Bundle, '--certificate-identity', $identity, '--certificate-oidc-issuer', $Trust.Issuer
      '--certificate-github-workflow-repository', $ownerAndName, '--certificate-github-workflow-ref', $claim.Ref
      # A later cosign may do without these options.
      $usage, $optional = (Get-Usage cosign 'verify-blob-attestation'), @('--new-bundle-format', '--type=slsaprovenance1')
      if ([IO.File]::ReadAllText($claim.Bundle).Contains('signedTimestamp')) { $optional += '--use-signed-timestamps' }
      $optional | Where-Object { $usage -match "(?m)^ *(-., )?$($_.Split('=')[0])([ =]|$)" }
      if ($root) { '--trusted-root', (Save-Roots $root 1) }
      $claim.Sums
    }
    'relkit' {
      'verify', "sha256:$(Get-Sha256 $claim.Sums)", '--bundle', $claim.Bundle, '--repo', $claim.Repository
      '--signer-workflow', $identity, '--source-ref', $claim.Ref, '--issuer', $Trust.Issuer
      if ($root) { '--trusted-root', $root }
    }
  }
  $result = Invoke-Program (Find-Program $verifier) $arguments
  if ($result.Passed -and $verifier -eq 'cosign' -and -not (Test-SlsaProvenance $claim.Bundle)) {
    return @{ Passed = $false; Lines = 'the statement is not SLSA provenance' }
  }
  $result
}

# cosign accepts any kind of statement, whatever --type says.
function Test-SlsaProvenance($bundle) {
  try {
    $payload = ([IO.File]::ReadAllText($bundle) | ConvertFrom-Json).dsseEnvelope.payload
    $statement = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($payload)) | ConvertFrom-Json
    'https://slsa.dev/provenance/v1' -ceq $statement.predicateType
  } catch { $false }
}

# ---- The folder, and one run at a time in it

# The folder in $Run.Dir for programs that have data.
$Store = ".$Name-files"

# Returns the full path of a file in $Run.Dir.
function Join-Dir($file) { [IO.Path]::GetFullPath([IO.Path]::Combine($Run.Dir, $file)) }

# Returns the folder to install in. Reads $Run.Dir and $Run.Update.
function Select-Folder {
  $folder = $Run.Dir
  if (-not $folder -and ($Run.Update -or $Uninstall)) {
    $updater = Find-Program "$Name-update"
    if ($updater) { $folder = [IO.Path]::GetDirectoryName($updater) }
  }
  if (-not $folder) {
    $local = Select-First $env:LOCALAPPDATA ([Environment]::GetFolderPath('LocalApplicationData'))
    if (-not $local) { Stop-Misuse 'there is no home folder; choose a folder with -Dir' }
    $folder = [IO.Path]::Combine($local, 'Programs', $Name)
  }
  (Get-FullPath $folder) -replace '(?<=[^:\\/])[\\/]+$'
}

# Waits until no other run uses $Run.Dir, then reads the receipt. The system frees the lock of a killed run.
# Reads $FolderLockedByCaller, from an installer that handed over to this one. Sets $Run.Lock and $Run.Receipt.
function Lock-Folder {
  for ($waited = 0; -not $Run.Lock -and $FolderLockedByCaller -ne $Run.Dir; $waited++) {
    try {
      New-Folder $Run.Dir
      $path = Join-Dir ".$Name-install.lock"
      $Run.Lock = [IO.FileStream]::new($path, 'OpenOrCreate', 'ReadWrite', 'None', 1, [IO.FileOptions]::DeleteOnClose)
    } catch {
      # These mean "in use". After any other fault nothing can be installed, but an uninstall may still work.
      if (($_.Exception.GetBaseException().HResult -band 0xffff) -notin 11, 32, 33) { break }
      if ($waited -ge $Run.Timeout) { throw "another installer of $Name is at work in $($Run.Dir); try again when it has ended" }
      if (-not $waited) { Write-Host "Waiting for another installer of $Name" }
      Start-Sleep -Seconds 1
    }
  }
  $Run.Receipt = Read-Receipt
}

# Makes a folder and its parents. Adds each to $Run.MadeFolders, the deepest first.
function New-Folder($folder) {
  if (-not $folder -or [IO.Directory]::Exists($folder)) { return }
  New-Folder ([IO.Path]::GetDirectoryName($folder))
  $null = [IO.Directory]::CreateDirectory($folder)
  $Run.MadeFolders = @($folder) + $Run.MadeFolders
}

# Removes those of the folders that are empty.
function Remove-Empty($folders) {
  foreach ($folder in $folders) { try { [IO.Directory]::Delete($folder) } catch { continue } }
}

# Replaces the work folder by a new one in this parent. Sets $Run.Work.
function New-WorkFolder($parent, $option) {
  Remove-Work $parent
  $Run.Work = [IO.Path]::Combine($parent, ".$Name-install.$PID.$([guid]::NewGuid().ToString('N'))")
  try { New-Folder $parent; $null = [IO.Directory]::CreateDirectory($Run.Work) }
  catch { throw "cannot write to $parent; choose another folder with $option" }
}

# Removes $Run.Work, and what killed runs and replaced programs left in this parent. No other run is at work in
# $Run.Dir, though a process that left something there may live on.
function Remove-Work($parent) {
  $others = if ([IO.Directory]::Exists($parent)) { [IO.Directory]::GetDirectories($parent, ".$Name-install.*") }
  $stale = $others | Where-Object {
    $_ -match '\.([0-9]{1,9})\.[0-9a-f]{32}$' -and ($parent -eq $Run.Dir -or -not (Get-Process -Id $Matches[1] -ErrorAction Ignore))
  }
  foreach ($folder in @($Run.Work) + $stale) { try { [IO.Directory]::Delete($folder, $true) } catch { continue } }
}

# Moves a folder to $Run.Work, which is deleted. One that a running program uses cannot be moved, and stays whole.
function Remove-Unused($folder) {
  try { [IO.Directory]::Move($folder, "$($Run.Work)/$([IO.Path]::GetRandomFileName())") } catch { }
}

# Removes what this run has not put to use. Reads $Run.Work, $Run.Lock and $Run.MadeFolders.
function Close-Run {
  Remove-Work
  if ($Run.Lock) { $Run.Lock.Dispose() }
  Remove-Empty $Run.MadeFolders
}

# ---- The receipt, and the user's own files

$ReceiptFile = ".$Name-receipt.json"

# Returns the receipt in $Run.Dir, if any. Refuses one that this script does not understand.
function Read-Receipt {
  $path = Join-Dir $ReceiptFile
  if (-not [IO.File]::Exists($path)) { return }
  $receipt = try { [IO.File]::ReadAllText($path) | ConvertFrom-Json } catch { $null }
  if (($receipt.schema -as [double]) -gt 1) {
    throw "$path is from a later installer, so nothing was changed; use that one, or $(Join-Dir $LauncherFile)"
  }
  if ($receipt.schema -ne 1 -or -not $receipt.version) { throw "$path is damaged; delete it, and install again" }
  $receipt
}

# Returns the digests of what earlier runs installed. Reads $Run.Receipt.
function Get-OldDigests {
  if (-not $Run.Receipt) {
    # An uninstall that was stopped at its very end leaves only the updater.
    if (Get-VersionOf (Join-Dir $KeptCopy)) { Get-Sha256 (Join-Dir $KeptCopy) }
    return ConvertTo-Hex ([Security.Cryptography.SHA256]::Create().ComputeHash([Text.Encoding]::ASCII.GetBytes($Launcher)))
  }
  if ($null -ne $Run.Receipt.sha256) { return $Run.Receipt.sha256 }
  # The first installers recorded no digests. They wrote the receipt last, so a newer file is the user's.
  # But a zip's times, which are whole seconds with no time zone, may lie hours ahead.
  $installedAt = [IO.File]::GetLastWriteTimeUtc((Join-Dir $ReceiptFile))
  foreach ($file in $Run.Receipt.files) {
    if (-not [IO.File]::Exists((Join-Dir $file)) -or (Test-Link (Join-Dir $file))) { continue }
    $writtenAt = [IO.File]::GetLastWriteTimeUtc((Join-Dir $file))
    $isZipTime = $writtenAt.Ticks % [timespan]::TicksPerSecond -eq 0 -and $writtenAt -le $installedAt.AddHours(12)
    if ($writtenAt -le $installedAt -or $isZipTime) { Get-Sha256 (Join-Dir $file) }
  }
}

# Returns the new receipt. Reads the options in $Run, $Run.Receipt and $Run.MadeFolders.
function New-Receipt($files, $digests, $addsToPath) {
  $toFollow = $Run.Channel
  if ($Run.Version -or $Run.Update) { $toFollow = Select-First $toFollow $Run.Receipt.channel }
  [ordered] @{
    schema = 1
    version = $Release.Version
    channel = "$toFollow"
    target = "$($Run.Target)"
    require = $Run.Provenance -eq 'require'
    noModifyPath = $Run.NoModifyPath
    addedToPath = $addsToPath -or $Run.Receipt.addedToPath
    files = [string[]] $files
    sha256 = [string[]] $digests
    folders = @($Run.MadeFolders + $Run.Receipt.folders | Where-Object { $_ })
  }
}

# Writes the receipt that holds while files change. It owns the old files too, so that the next run can
# finish after a kill. Reads $Run.Receipt and $Run.OldDigests.
function Save-Unfinished($receipt, $path) {
  $unfinished = [ordered] @{}
  foreach ($field in ([pscustomobject] $receipt).PSObject.Properties) { $unfinished[$field.Name] = $field.Value }
  $unfinished.unfinished = $true
  $unfinished.files = [string[]] @(@($receipt.files) + $Run.Receipt.files | Where-Object { $_ } | Select-Object -Unique)
  $unfinished.sha256 = [string[]] @(@($receipt.sha256) + $Run.OldDigests | Where-Object { $_ } | Select-Object -Unique)
  [IO.File]::WriteAllText($path, (ConvertTo-Json $unfinished))
}

# Whether the path is a symbolic link.
function Test-Link($path) { (Get-Item -LiteralPath $path -Force -ErrorAction Ignore).LinkType -eq 'SymbolicLink' }

# Whether something is there that no installer put there. Reads $Run.OldDigests.
function Test-UsersFile($path) {
  if ([IO.Directory]::Exists($path) -or (Test-Link $path)) { return $true }
  [IO.File]::Exists($path) -and (Get-Sha256 $path) -notin $Run.OldDigests
}

# Returns the name of a file's backup with this number. PATH passes over it.
function Get-BackupName($path, $number) {
  [IO.Path]::Combine([IO.Path]::GetDirectoryName($path), ".$([IO.Path]::GetFileName($path)).before-$Name.$number")
}

# Returns a file's backups, the oldest first. They are found by name, as an earlier installer would drop
# them from the receipt.
function Get-Backups($path) {
  foreach ($number in 1..99) {
    $backup = Get-BackupName $path $number
    if ([IO.File]::Exists($backup)) { $backup }
  }
}

# Returns the name for a file's next backup.
function Get-NextBackup($path) {
  $number = 1 + [int] ("$(Get-Backups $path)" -replace '^.*\.')
  if ($number -gt 99) { throw "cannot keep your $path aside" }
  Get-BackupName $path $number
}

# Says where a file of the user's went.
function Write-Kept($path, $backup) {
  Write-Problem "warning: $path is not from this installer. It is kept as $backup, and an uninstall brings it back"
}

# Removes an installed file, and brings back what it replaced. A file that the user put there since is left.
function Remove-Installed($path) {
  try {
    if (Test-UsersFile $path) {
      Write-Problem "warning: left $path, which is not the file that was installed"
    } else {
      # During an update the program may be running, which lets it be moved but not deleted.
      if ([IO.File]::Exists($path) -and $Run.Work) { [IO.File]::Move($path, "$($Run.Work)/$([IO.Path]::GetRandomFileName())") }
      if ([IO.File]::Exists($path)) { [IO.File]::Delete($path) }
      $backup = Get-Backups $path | Select-Object -Last 1
      if ($backup) { [IO.File]::Move($backup, $path); Write-Host "Brought back your $path" }
    }
  } catch { throw "cannot remove $path; if it is running, close it and try again" }
  foreach ($backup in Get-Backups $path) { Write-Problem "warning: an earlier file of yours stays in $backup" }
}

# ---- Installing and removing files

# With a name of its own, or PowerShell would prefer it to the .cmd file and then refuse to run a script.
$KeptCopy = ".$Name-update.ps1"
$LauncherFile = "$Name-update.cmd"
# The goto ends the batch file at once, so that it may be replaced or removed while the script runs.
# PowerShell is named in full, as cmd looks in the current folder first.
$Launcher = '@goto #end 2>NUL || title %COMSPEC% & "%SystemRoot%\System32\WindowsPowerShell\v1.0\powershell.exe" ' +
  "-NoProfile -ExecutionPolicy Bypass -File `"%~dp0$KeptCopy`" %*`r`n"

# Unpacks the archive in $Run.Work, and returns the folder that holds its files.
function Expand-Build($build) {
  $archive, $folder = [IO.Path]::Combine($Run.Work, $build.Archive), [IO.Path]::Combine($Run.Work, 'files')
  $null = [IO.Directory]::CreateDirectory($folder)
  switch ($build.Format) {
    'zip' {
      if ($PSVersionTable.PSVersion.Major -lt 6) { Add-Type -AssemblyName System.IO.Compression.FileSystem }
      [IO.Compression.ZipFile]::ExtractToDirectory($archive, $folder)
    }
  }
  [IO.Path]::Combine($folder, $build.Folder)
}

# Puts the programs and completions into the stage, and returns their names there.
function Move-ToStage($build, $tree, $stage) {
  foreach ($path in $build.Completions) {
    $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName("$stage/$path"))
    [IO.File]::Copy("$tree/$path", "$stage/$path")
  }
  foreach ($path in $build.Programs) {
    [IO.File]::Move("$tree/$path", "$stage/$([IO.Path]::GetFileName($path))")
    [IO.Path]::GetFileName($path)
  }
  $build.Completions
}

# Returns the files in $Run.Dir that start the programs.
function Get-Commands($build) {
  $build.Programs | ForEach-Object { [IO.Path]::GetFileName($_) }
}

# Renames a file into place. What was there gets the name in $aside.
function Move-IntoPlace($staged, $path, $aside) {
  if (-not [IO.File]::Exists($path)) { return [IO.File]::Move($staged, $path) }
  if (-not (Test-Link $path)) { try { return [IO.File]::Replace($staged, $path, $aside) } catch { } }
  # Windows lets a running program be renamed, but not replaced.
  [IO.File]::Move($path, $aside)
  try { [IO.File]::Move($staged, $path) } catch { [IO.File]::Move($aside, $path); throw }
}

# Moves all the files from the stage into $Run.Dir, or none. The user's own go to a backup.
function Switch-Files($stage, $files) {
  $done = @()
  try {
    foreach ($file in $files) {
      $move = @{ Staged = "$stage/$file"; Path = Join-Dir $file; Aside = "$stage/$file.old" }
      $move.IsUsers = $file -notin $ReceiptFile, "$Store/current" -and (Test-UsersFile $move.Path)
      if ($move.IsUsers) { $move.Aside = Get-NextBackup $move.Path }
      Move-IntoPlace $move.Staged $move.Path $move.Aside
      $done = @($move) + $done
    }
  } catch {
    throw "cannot replace $($move.Path), so the old files stay: $($_.Exception.GetBaseException().Message)"
  } finally {
    # Here and not above, so that it runs after Ctrl+C too.
    if ($done.Count -lt $files.Count) {
      foreach ($move in $done) {
        if ([IO.File]::Exists($move.Aside)) { Move-IntoPlace $move.Aside $move.Path $move.Staged }
        else { [IO.File]::Delete($move.Path) }
      }
    }
  }
  foreach ($move in $done) { if ($move.IsUsers) { Write-Kept $move.Path $move.Aside } }
}

# Writes every file in the work folder, and only then renames any into place. This script never replaces
# a later release's. Reads $Run.Dir, $Run.Work and $Run.Receipt. Sets $Run.OldDigests.
function Install-Files($build, $addsToPath) {
  $stage = [IO.Directory]::CreateDirectory("$($Run.Work)/stage").FullName
  try { $staged = @($LauncherFile) + @(Move-ToStage $build (Expand-Build $build) $stage) }
  catch { throw "cannot unpack $($build.Archive) in $($Run.Dir): $($_.Exception.GetBaseException().Message)" }
  $Run.OldDigests = @(Get-OldDigests)
  $placed, $digests = ($staged + $KeptCopy), @()
  [IO.File]::WriteAllText("$stage/$LauncherFile", $Launcher)
  $keptVersion = Get-VersionOf (Join-Dir $KeptCopy)
  if ($keptVersion -and (Test-Older $Release.Version $keptVersion) -and -not (Test-UsersFile (Join-Dir $KeptCopy))) {
    $digests += Get-Sha256 (Join-Dir $KeptCopy)
  } else {
    [IO.File]::WriteAllText("$stage/$KeptCopy", $Self.Ast.Extent.StartScriptPosition.GetFullScript())
    $staged = @($KeptCopy) + $staged
  }
  foreach ($file in $staged) {
    if ([IO.Directory]::Exists((Join-Dir $file))) { throw "cannot write $(Join-Dir $file)" }
    New-Folder ([IO.Path]::GetDirectoryName((Join-Dir $file)))
    $digests += Get-Sha256 "$stage/$file"
  }
  $receipt = New-Receipt $placed $digests $addsToPath
  [IO.File]::WriteAllText("$($Run.Work)/finished", (ConvertTo-Json $receipt))
  Save-Unfinished $receipt "$stage/$ReceiptFile"
  Switch-Files $stage (@($ReceiptFile) + $staged)
  foreach ($file in $Run.Receipt.files) { if ($file -notin $placed) { Remove-Installed (Join-Dir $file) } }
  Remove-Unused (Join-Dir $Store)
  Move-IntoPlace "$($Run.Work)/finished" (Join-Dir $ReceiptFile) "$($Run.Work)/unfinished"
}

# The updater goes last, so an uninstall that was stopped can be run again.
# Reads $Run.Dir and $Run.Receipt. Sets $Run.OldDigests.
function Uninstall-Release {
  $Run.OldDigests = @(Get-OldDigests)
  if ($Run.Receipt) {
    $receiptPath = Join-Dir $ReceiptFile
    try {
      Save-Unfinished $Run.Receipt "$receiptPath.new"
      [IO.File]::Replace("$receiptPath.new", $receiptPath, [NullString]::Value)
    } catch {
      # A full disk must not stop an uninstall.
      if ([IO.File]::Exists("$receiptPath.new")) { [IO.File]::Delete("$receiptPath.new") }
    }
    if ([IO.Directory]::Exists((Join-Dir $Store))) {
      try { [IO.Directory]::Delete((Join-Dir $Store), $true) }
      catch { throw "cannot remove $(Join-Dir $Store); if $Name is running, close it and try again" }
    }
    foreach ($file in $Run.Receipt.files) { if ($file -notin $LauncherFile, $KeptCopy) { Remove-Installed (Join-Dir $file) } }
    if ($Run.Receipt.addedToPath) { Set-UserPath (Remove-PathEntry (Get-UserPath) $Run.Dir) }
    Remove-Work $Run.Dir
    Remove-Empty $Run.Receipt.folders
    [IO.File]::Delete($receiptPath)
  }
  Remove-Installed (Join-Dir $LauncherFile)
  Remove-Installed (Join-Dir $KeptCopy)
  Close-Run
  Remove-Empty $Run.Receipt.folders
  if ($Run.Receipt) { Write-Host "Removed $Name $($Run.Receipt.version) from $($Run.Dir)" }
  else { Write-Host "Removed the updater of $Name from $($Run.Dir); no receipt lists other files" }
}

# ---- PATH

# Whether this value of PATH has the folder.
function Test-PathEntry([string] $path, $folder, $separator = ';') {
  $entries = $path -split $separator | ForEach-Object { [Environment]::ExpandEnvironmentVariables($_).Trim('"').TrimEnd('\', '/') }
  $folder.TrimEnd('\', '/') -in $entries
}

# Returns this value of PATH with the folder in it.
function Add-PathEntry([string] $path, $folder) {
  if (Test-PathEntry $path $folder) { $path } elseif ($path) { "$folder;$path" } else { $folder }
}

# Returns this value of PATH without the folder.
function Remove-PathEntry([string] $path, $folder) { @($path.Split(';') | Where-Object { $_ -ne $folder }) -join ';' }

# Read and written unexpanded, so that entries such as %USERPROFILE%\bin stay as they are.
function Get-UserPath {
  [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment').GetValue('Path', '', 'DoNotExpandEnvironmentNames')
}

# Writes the user's PATH to the registry.
function Set-UserPath([string] $path) {
  [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment').SetValue('Path', $path, 'ExpandString')
  # Removing any variable, even one that is not there, makes .NET tell running programs to read them all again.
  [Environment]::SetEnvironmentVariable("$Name-installer", [NullString]::Value, 'User')
}

# Whether this terminal's PATH has $Run.Dir.
function Test-OnPath { Test-PathEntry $env:PATH $Run.Dir ([IO.Path]::PathSeparator) }

# Whether the user's PATH is to get $Run.Dir. Reads $Run.NoModifyPath.
function Test-AddsToPath {
  (Test-Windows) -and -not ($Run.NoModifyPath -or $env:GITHUB_PATH -or $Run.Dir.Contains(';') -or
    (Test-PathEntry "$(Get-UserPath);$([Environment]::GetEnvironmentVariable('Path', 'Machine'))" $Run.Dir))
}

# Appends a line, whole or not at all: a full disk may take half of it.
function Add-Line($path, $line) {
  $bytes = [Text.Encoding]::UTF8.GetBytes("$line`n")
  $stream = [IO.FileStream]::new($path, 'OpenOrCreate', 'Write', 'Read', 1)
  $oldSize = $stream.Seek(0, 'End')
  try { $stream.Write($bytes, 0, $bytes.Length) }
  catch { $stream.SetLength($oldSize); throw "cannot write $path" }
  finally { $stream.Dispose() }
}

# Adds $Run.Dir to PATH as planned, and says how to run the program. Reads $Run.NoModifyPath.
function Add-ToPath($build, $addsToPath) {
  if ($addsToPath) {
    Set-UserPath (Add-PathEntry (Get-UserPath) $Run.Dir)
    $env:PATH = Add-PathEntry $env:PATH $Run.Dir
    Write-Host 'Added it to your PATH; terminals that you open from now on will find it'
  } elseif ($env:GITHUB_PATH -and -not $Run.NoModifyPath) {
    if (-not [IO.File]::Exists($env:GITHUB_PATH) -or $Run.Dir -notin [IO.File]::ReadAllLines($env:GITHUB_PATH)) {
      Add-Line $env:GITHUB_PATH $Run.Dir
    }
    Write-Host 'Added it to PATH for the next steps of this job'
  } elseif (-not (Test-OnPath)) {
    Write-Host "That folder is not on this terminal's PATH. Add it, or run & $(Format-Quoted (Join-Dir @(Get-Commands $build)[0]))"
  }
  foreach ($program in Get-Commands $build) {
    $found = Find-Program $program
    if ($found -and $found -ne (Join-Dir $program)) { Write-Problem "warning: $found comes first on PATH, and shadows the new $program" }
  }
}

# ---- Other releases

# Returns the version that an installer of this project names in its second line.
function Get-VersionOf($path) {
  $header = "\A.*\n# release: $([regex]::Escape($Name)) (?<version>$VersionPattern) (?<repository>\S+)\r?\n"
  if (-not [IO.File]::Exists($path) -or [IO.File]::ReadAllText($path) -cnotmatch $header) { return }
  if ($Matches.repository -ceq $Release.Repository) { $Matches.version }
}

# Returns the channel that $Run.Receipt follows.
function Get-Followed { Select-First $Run.Receipt.channel 'latest' }

# Gets the source's install.ps1 into $Run.Work, unchecked, and returns its version.
function Read-Offer($source) {
  $offered = Get-VersionOf (Get-File $source install.ps1 $SmallFile)
  if (-not $offered) { throw "install.ps1 from $source is not an installer of $Name ($($Release.Repository))" }
  $offered
}

# Gets a version's installer, proves that this project signed it, and returns its path.
# Reads $Run.Provenance and $Run.Work.
function Get-Installer($source, $chosen) {
  $offered, $installer = (Read-Offer $source), [IO.Path]::Combine($Run.Work, 'install.ps1')
  if ($offered -ne $chosen) { throw "install.ps1 from $source is for version $offered, not $chosen" }
  Write-Host "Checking the installer of $Name $chosen"
  $sums = Get-File $source SHA256SUMS $SmallFile
  $passed = Confirm-Signature $source $sums
  if ($Run.Provenance -ne 'skip' -or -not $passed) {
    $passed = (Confirm-Provenance $source $sums $chosen (Get-SigningRepository $installer $chosen)) -or $passed
  }
  if (-not $passed) {
    throw ("nothing on this machine can check the installer of $Name $chosen, so it was not run.`n" +
      "Install a verifier named above, or trust the download and run:`n  $(Get-CommandByHand $source $chosen)")
  }
  Assert-Listed $source $sums install.ps1 (Get-Sha256 $installer)
  $installer
}

# Returns the command that installs a version as this run would. Reads the options in $Run.
function Get-CommandByHand($source, $chosen) {
  $getter = "irm $($source.TrimEnd('/'))/install.ps1"
  if (-not $source.Contains('://')) { $getter = "Get-Content -Raw -LiteralPath $(Format-Quoted "$source/install.ps1")" }
  "& ([scriptblock]::Create(($getter | Out-String))) -Dir $(Format-Quoted $Run.Dir) -Version $chosen" +
    " -Channel $(Select-First $Run.Channel (Get-Followed))" + $(if ($Run.From) { " -From $(Format-Quoted $Run.From)" }) +
    $(if ($Run.Target) { " -Target $($Run.Target)" }) + $(if ($Run.NoModifyPath) { ' -NoModifyPath' })
}

# Whether an update has something to do. Nobody signs a channel's pointer, so only the user may choose an older
# release. Reads the options in $Run, and $Run.Receipt.
function Test-Newer($offered) {
  $installed, $isSwitch = $Run.Receipt.version, ($Run.Channel -notin '', (Get-Followed))
  if ($offered -eq $installed -and -not ($isSwitch -or $Run.Receipt.unfinished)) { return Write-Host "$Name $installed is up to date" }
  if (-not (Test-Older $offered $installed)) { return $true }
  $offer = "offers $Name $offered, which is older than the installed $installed.`n" +
    "To accept that, run: & $(Format-Quoted (Join-Dir $LauncherFile)) -Version $offered" +
    $(if ($Run.Channel) { " -Channel $($Run.Channel)" }) + $(if ($Run.From) { " -From $(Format-Quoted $Run.From)" })
  if ($isSwitch) { throw "the channel $($Run.Channel) $offer" }
  if ($Run.Receipt.channel -or $Run.Receipt.unfinished -or -not (Test-Prerelease $installed) -or (Test-Prerelease $offered)) {
    throw "the channel went back: it $offer"
  }
  Write-Host "This prerelease is ahead of the channel latest, which $offer"
  Write-Host "To follow another channel ($($Release.Channels -join ', ')), use -Channel."
}

# Runs the installer of the release asked for. Returns true if that is this script's own, which is then still
# to be installed. Reads the options in $Run, $Run.Receipt and $Run.Lock.
function Invoke-HandOver {
  New-WorkFolder ([IO.Path]::GetTempPath()) TEMP
  if ($Run.Update) { Show-Withdrawal $Run.Receipt.version }
  $chosen, $pointer = $Run.Version, $null
  if (-not $chosen) {
    $pointer = $Release.ChannelUrl.Replace('{channel}', (Select-First $Run.Channel (Get-Followed)))
    if ($Run.From -and -not $Run.Channel) { $pointer = $Run.From }
    $chosen = Read-Offer $pointer
    if ($Run.Update -and -not (Test-Newer $chosen)) { return }
  }
  if ($chosen -eq $Release.Version) { return $true }
  $candidates = if ($Run.From) { $Run.From } else { $Release.Urls.Replace('{version}', $chosen) }
  try { $installer = Invoke-FromAny $candidates { param($source) Get-Installer $source $chosen } }
  catch {
    # A cache may mix two releases at the pointer. Its files serve only if the release is not where this script expects it.
    if ($Run.From -or -not $pointer -or [IO.File]::Exists("$($Run.Work)/SHA256SUMS")) { throw }
    Write-Problem "error: $($_.Exception.Message.Split("`n")[0])"
    $installer = Get-Installer $pointer $chosen
  }
  $options = @{
    Dir = $Run.Dir; From = $Run.From; Version = $chosen; Channel = $Run.Channel
    Target = $Run.Target; Provenance = $Run.Provenance
  }
  $text, $backups = [IO.File]::ReadAllText($installer), @{}
  if ($Run.Lock) { $FolderLockedByCaller = $Run.Dir }
  try {
    if ($text -notmatch '\n# protocol: ') { Initialize-FirstProtocol $chosen $backups }
    $script = [scriptblock]::Create($text)
    # A switch with a value would not survive the script's @args.
    $null = if ($Run.NoModifyPath) { & $script @options -NoModifyPath } else { & $script @options }
  } finally {
    foreach ($path in $backups.Keys) {
      if ([IO.File]::Exists($path)) { Write-Kept $path $backups[$path] } else { [IO.File]::Move($backups[$path], $path) }
    }
  }
}

# The first installers neither warn of a withdrawal nor keep the user's files, so this one does it for them.
# Notes in $backups where each file went. Reads $Run.Receipt. Sets $Run.OldDigests.
function Initialize-FirstProtocol($offered, $backups) {
  Show-Withdrawal $offered
  $Run.OldDigests = @(Get-OldDigests)
  foreach ($file in @($LauncherFile) + @(Get-Commands $AllBuilds[0]) + $AllBuilds[0].Completions + $Run.Receipt.files) {
    $path = Join-Dir $file
    if (-not [IO.File]::Exists($path) -or -not (Test-UsersFile $path)) { continue }
    $backup = Get-NextBackup $path
    [IO.File]::Move($path, $backup)
    $backups[$path] = $backup
  }
}

# ---- Withdrawn versions

# Makes one short try, and none with -From. Nobody signs the answer, so it is only ever shown.
# Reads $Run.From, $Run.Work and $Run.Timeout.
function Show-Withdrawal($versionText) {
  if ($Run.From) { return }
  $path = [IO.Path]::Combine($Run.Work, 'withdrawals')
  # For the functions called from here alone.
  $Run = @{ Timeout = [Math]::Min(5, [int] $Run.Timeout) }
  try {
    Save-Download $Release.WithdrawalsUrl.Replace('{version}', $versionText) $path 32MB
    $notice = Format-Printable (Find-Withdrawal ([IO.File]::ReadAllText($path)) $versionText)
  } catch { return }
  if ($notice) { Write-Problem "warning: $Name $versionText was withdrawn in favour of $($notice -replace '(?<=^.{2000}).*')" }
}

# Returns "REPLACEMENT: REASON" from channels.json.
function Find-Withdrawal($text, $versionText) {
  foreach ($entry in ($text | ConvertFrom-Json).withdrawn) {
    if ($entry.version -ceq $versionText) { return "$($entry.replacement): $($entry.reason)" }
  }
}

# ---- This release's installation

# Gets and checks the archive. Reads $Run.Provenance.
function Get-Release($source, $build) {
  $sums = Get-File $source SHA256SUMS $SmallFile
  Assert-Listed $source $sums $build.Archive $build.Digest
  if ((Get-Sha256 (Get-File $source $build.Archive $build.Size)) -ne $build.Digest) {
    throw "checksum mismatch: $($build.Archive) from $source is not the file that was released"
  }
  Write-Check checksum 'verified against this installer and SHA256SUMS'
  if ($Run.Provenance -eq 'skip') {
    Skip-Check signature 'you chose to skip it'
    Skip-Check provenance 'you chose to skip it'
  } else {
    $passed = (Confirm-Signature $source $sums), (Confirm-Provenance $source $sums $Release.Version $Release.Repository)
    if ($passed -notcontains $true) {
      Write-Problem "warning: $Name-update will need a verifier named above: it runs no installer that it cannot check"
    }
  }
}

# Installs this release. Reads $Run.Dir and $Run.From.
function Install-Release {
  $build = Select-Build
  Write-Host "Installing $Name $($Release.Version) for $($build.Target)"
  Lock-Folder
  New-WorkFolder $Run.Dir '-Dir'
  if (-not $Run.Lock -and $FolderLockedByCaller -ne $Run.Dir) { throw "cannot lock $($Run.Dir) against other installers; try again" }
  Show-Withdrawal $Release.Version
  $candidates = if ($Run.From) { $Run.From } else { $Release.Urls.Replace('{version}', $Release.Version) }
  Invoke-FromAny $candidates { param($source) Get-Release $source $build }
  $addsToPath = Test-AddsToPath
  Install-Files $build $addsToPath
  Write-Host "Installed $((Get-Commands $build) -join ', ') in $($Run.Dir)"
  Add-ToPath $build $addsToPath
  foreach ($file in $build.Completions) {
    Write-Host "For tab completion, add this to your profile: . $(Format-Quoted (Join-Dir $file))"
  }
}

# Does what the options ask. Fills in from $Run.Receipt those that an update was not given.
function Invoke-Action {
  if ($Uninstall -and ($Run.Receipt -or (Get-VersionOf (Join-Dir $KeptCopy)))) { return Uninstall-Release }
  if (($Run.Update -or $Uninstall) -and -not $Run.Receipt) {
    throw "this installer has not installed $Name in $($Run.Dir); name its folder with -Dir"
  }
  if ($Run.Update) {
    $Run.Target = Select-First $Run.Target $Run.Receipt.target
    if (-not $Run.Provenance -and $Run.Receipt.require) { $Run.Provenance = 'require' }
    $Run.NoModifyPath = $Run.NoModifyPath -or $Run.Receipt.noModifyPath
  }
  $isOwn = $Run.Version -eq $Release.Version -or -not ($Run.Version -or $Run.Channel -or $Run.Update)
  if ($isOwn -or (Invoke-HandOver)) { Install-Release }
}

# Sets $Run.
function Invoke-Main {
  if ($Help) { return Show-Help }
  $Run = (Read-Options) + @{ MadeFolders = @() }
  $Run.Dir = Select-Folder
  try {
    # A folder that is still to be made is locked by the installer that makes it.
    if ([IO.Directory]::Exists($Run.Dir)) { Lock-Folder }
    Invoke-Action
  } finally { Close-Run }
}

if ($ExecutionContext.SessionState.LanguageMode -ne 'FullLanguage') {
  throw ("PowerShell is in constrained language mode, where this script cannot check a download. " +
    "Get the archive and SHA256SUMS from $(Get-OwnUrl $Release.Version), compare the archive's line " +
    'with what Get-FileHash prints, and unpack it into a folder on PATH.')
}
$Self = $MyInvocation.MyCommand.ScriptBlock
try {
  Invoke-Main
} catch {
  # Under iex, exit would close the window.
  if (-not $Self.File) { throw $_.Exception }
  [Console]::Error.WriteLine("error: $($_.Exception.Message)")
  if ($_.Exception -is [ArgumentException]) { exit 2 }
  exit 1
}
} @args } catch { throw }
