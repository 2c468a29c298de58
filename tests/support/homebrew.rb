# Evaluates a formula against the parts of Homebrew's DSL that relkit uses, and prints what it did as JSON.
# Usage: ruby homebrew.rb FORMULA OS CPU [FOLDER]
# With the folder of a release, or "download", it also installs the formula into ./keg, and runs its test.
%w[fileutils json open3 pathname tempfile uri].each { |library| require library }

PATH, SYSTEM, PROCESSOR, RELEASE = ARGV
SEEN = { mirror: [], depends_on: [], conflicts_with: [] }
HOMEBREW_PREFIX = Pathname.pwd
KEG = HOMEBREW_PREFIX/"keg"
ORIGINAL_PATHS = ENV["PATH"].split(":")

module OS
  def self.mac? = SYSTEM == "macos"
  def self.linux? = SYSTEM == "linux"
end

module Hardware
  module CPU
    def self.arm? = PROCESSOR == "arm"
    def self.intel? = PROCESSOR == "intel"
  end
end

module Homebrew
  module EnvConfig
    def self.github_api_token = ENV["HOMEBREW_GITHUB_API_TOKEN"]
  end
end

module Utils
  def self.popen_read(*command) = IO.popen(command, &:read)

  module Curl
    Result = Struct.new(:stdout, :stderr, :status) { def success? = status.success? }

    def self.curl_output(*arguments) = Result.new(*Open3.capture3("curl", "--disable", *arguments))
  end
end

class CurlDownloadStrategyError < StandardError
  def initialize(url, details) = super("#{url}: #{details}")
end

class CurlDownloadStrategy
  def temporary_path = HOMEBREW_PREFIX/"download"
  def which(name, folders) = folders.map { |folder| "#{folder}/#{name}" }.find { |path| File.exist?(path) }
  def fetch(url) = _fetch(url: url, resolved_url: url, timeout: nil).then { temporary_path }
end

class Pathname
  def install(*sources)
    mkpath
    sources.each do |source|
      from, name = source.is_a?(Hash) ? source.first : [source, File.basename(source)]
      File.rename(from, self/name)
    end
  end

  def write_exec_script(target)
    mkpath
    (self/target.basename).write("#!/bin/sh\nexec \"#{target}\" \"$@\"\n")
  end
end

class Formula
  %i[desc homepage version sha256 license version_scheme].each do |key|
    define_singleton_method(key) { |value| SEEN[key] = value }
  end
  %i[mirror depends_on conflicts_with].each do |key|
    define_singleton_method(key) { |value = nil, **options| SEEN[key] << (value || options) }
  end
  %w[macos linux arm intel].each do |name|
    define_singleton_method("on_#{name}") { |&block| block.call if [SYSTEM, PROCESSOR].include?(name) }
  end
  %w[bin libexec man bash_completion zsh_completion fish_completion pwsh_completion].each do |name|
    define_method(name) { KEG/name }
  end
  (1..8).each { |section| define_method("man#{section}") { man/"man#{section}" } }

  def self.url(address, using: nil) = SEEN.update(url: address, using: using)
  def self.test(&block) = define_method(:run_test, &block)
  def caveats = nil
  def assert_predicate(file, question) = file.public_send(question) || abort("test failed: #{file}")
  def refute_match(pattern, text) = pattern.match?(text) && abort("test failed: #{text}")
  def pipe_output(command, input) = Open3.capture2(command, stdin_data: input).first
  def system(*command) = Open3.capture2(*command.map(&:to_s)).last.success? || abort("test failed: #{command}")
end

# Unpacks the download, and enters a lone folder. A file with no ending is named after its tag.
def stage(name, download)
  FileUtils.mkdir("build")
  Dir.chdir("build")
  name.include?(".tar.") ? system("tar", "-xf", download.to_s, exception: true) : FileUtils.cp(download, "v1.2.0")
  entries = Dir["*"]
  Dir.chdir(entries.first) if entries.one? && File.directory?(entries.first)
end

load PATH
formula = Formula.subclasses.first.new
if RELEASE
  name = File.basename(SEEN[:url])
  stage(name, RELEASE == "download" ? SEEN[:using].new.fetch(SEEN[:url]) : File.expand_path(name, RELEASE))
  formula.install
  FileUtils.chmod(0o555, formula.bin.children)
  formula.run_test
end
puts JSON.generate(SEEN.merge(class: formula.class.name, caveats: formula.caveats))
