# Written by relkit, and replaced by the next release.
class Hello < Formula
  desc "Print a greeting"
  homepage "https://github.com/acme/hello"
  # Homebrew needs a url on every platform. The blocks below replace it, or refuse.
  url "http://127.0.0.1:24190/releases/v1.1.0/hello-linux-x64.tar.gz"
  version "1.1.0"
  sha256 "b4a2a2d1e7934157a97202a98a183fcf7c77a463260ba398dbf61f3953294613"
  license "MIT"

  depends_on :linux

  on_linux do
    on_arm do
      depends_on arch: :x86_64
    end
    on_intel do
      url "http://127.0.0.1:24190/releases/v1.1.0/hello-linux-x64.tar.gz"
      sha256 "b4a2a2d1e7934157a97202a98a183fcf7c77a463260ba398dbf61f3953294613"
    end
  end

  def install
    bin.install "hello"
    man1.install "man/hello.1"
    bash_completion.install "completions/hello.bash" => "hello"
  end

  test do
    assert_predicate bin/"hello", :executable?
  end
end
