# Written by relkit, and replaced by the next release.
class Hello < Formula
  desc "Print a greeting"
  homepage "https://github.com/acme/hello"
  # Homebrew needs a url on every platform. The blocks below replace it, or refuse.
  url "http://127.0.0.1:24190/releases/v1.0.0/hello-linux-x64.tar.gz"
  version "1.0.0"
  sha256 "01ee97cef867172e4bd3180990b10deac09ac5635526316b2e0e7c69d591b4e1"
  license "MIT"
  version_scheme 1

  depends_on :linux

  on_linux do
    on_arm do
      depends_on arch: :x86_64
    end
    on_intel do
      url "http://127.0.0.1:24190/releases/v1.0.0/hello-linux-x64.tar.gz"
      sha256 "01ee97cef867172e4bd3180990b10deac09ac5635526316b2e0e7c69d591b4e1"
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
