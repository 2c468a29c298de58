# Written by relkit, and replaced by the next release.
class Hello < Formula
  desc "Print a greeting"
  homepage "https://github.com/acme/hello"
  # Homebrew needs a url on every platform. The blocks below replace it, or refuse.
  url "https://github.com/acme/hello/releases/download/v1.2.0/hello-macos-arm64.tar.gz"
  version "1.2.0"
  sha256 "2e0ff4d0f24d07c88cdb5a3e4433e3a9226b049d6a66e63ddf2150cfaacc8fc7"
  license any_of: ["MIT", "Apache-2.0"]

  on_macos do
    on_arm do
      url "https://github.com/acme/hello/releases/download/v1.2.0/hello-macos-arm64.tar.gz"
      sha256 "2e0ff4d0f24d07c88cdb5a3e4433e3a9226b049d6a66e63ddf2150cfaacc8fc7"
    end
    on_intel do
      url "https://github.com/acme/hello/releases/download/v1.2.0/hello-macos-x64.tar.gz"
      sha256 "c42bb23243e18fccb011cca38048633fa053d1d4ab1fe386f65670a4c15a5340"
    end
  end

  on_linux do
    on_arm do
      url "https://github.com/acme/hello/releases/download/v1.2.0/hello-linux-arm64.tar.gz"
      sha256 "dd26b34a81544ad84e1dac82f1ae4805e14dd179c5d39da5a48ed6d6091803e5"
    end
    on_intel do
      url "https://github.com/acme/hello/releases/download/v1.2.0/hello-linux-x64-musl.tar.gz"
      sha256 "210c68a575b4a6744b50863bc77049dfcb034ae2536e479efb25b974f44bf8f1"
    end
  end

  # Homebrew loads each formula named here, and may not trust one that is not installed.
  conflicts_with "hello-beta", because: "both install the same programs" if (HOMEBREW_PREFIX/"opt/hello-beta").exist?

  def install
    bin.install "hello"
    man1.install "man/hello.1"
    bash_completion.install "completions/hello.bash" => "hello"
    zsh_completion.install "completions/_hello"
    fish_completion.install "completions/hello.fish"
    pwsh_completion.install "completions/hello.ps1" => "_hello.ps1"
  end

  test do
    assert_predicate bin/"hello", :executable?
    # It need not know --version, but it must load and not crash.
    output = pipe_output("#{bin}/hello --version 2>&1; echo exit=$?", "")
    refute_match(/exit=(12[6-9]|1[3-5]\d)\n\z|version `.+' not found/, output.scrub)
  end
end
