# Written by relkit, and replaced by the next release.
class Hello < Formula
  desc "Print a greeting"
  homepage "https://github.com/acme/hello"
  # Homebrew needs a url on every platform. The blocks below replace it, or refuse.
  url "https://github.com/acme/hello/releases/download/v1.2.0/hello-macos-arm64.tar.gz"
  version "1.2.0"
  sha256 "3790529ef855f39a9cdad33e262f14fa87fae6b41494555b04a3738601d8121c"
  license any_of: ["MIT", "Apache-2.0"]

  on_macos do
    on_arm do
      url "https://github.com/acme/hello/releases/download/v1.2.0/hello-macos-arm64.tar.gz"
      sha256 "3790529ef855f39a9cdad33e262f14fa87fae6b41494555b04a3738601d8121c"
    end
    on_intel do
      url "https://github.com/acme/hello/releases/download/v1.2.0/hello-macos-x64.tar.gz"
      sha256 "e261540d94af2f00cade1fb243b4b220e57f532da6b0bc0026c232ec77c4fba3"
    end
  end

  on_linux do
    on_arm do
      url "https://github.com/acme/hello/releases/download/v1.2.0/hello-linux-arm64.tar.gz"
      sha256 "d2c3e60e0b724acd465ef4c3376ea61d4527dd8feae996adc610bcafc56b19e9"
    end
    on_intel do
      url "https://github.com/acme/hello/releases/download/v1.2.0/hello-linux-x64.tar.gz"
      sha256 "8993f875a85a4a30ed8cc6e6b7345fc2badb1a158175e781ba41f27ce1622327"
    end
  end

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
  end
end
