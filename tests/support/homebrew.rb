# Evaluates a formula against the parts of Homebrew's DSL that relkit uses, and prints what it did as JSON.
# Usage: ruby homebrew.rb FORMULA OS CPU
require "json"

PATH, SYSTEM, PROCESSOR = ARGV
SEEN = { mirror: [], depends_on: [], installed: {}, tested: [] }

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

Folder = Struct.new(:path) do
  def /(name) = Folder.new("#{path}/#{name}")
  def executable? = SEEN[:installed].value?(path)

  def install(*sources)
    sources.each do |source|
      from, name = source.is_a?(Hash) ? source.first : [source, File.basename(source)]
      SEEN[:installed][from] = "#{path}/#{name}"
    end
  end
end

class Formula
  %i[desc homepage url version sha256 license version_scheme].each do |key|
    define_singleton_method(key) { |value| SEEN[key] = value }
  end
  %i[mirror depends_on].each { |key| define_singleton_method(key) { |value| SEEN[key] << value } }
  %w[macos linux arm intel].each do |name|
    define_singleton_method("on_#{name}") { |&block| block.call if [SYSTEM, PROCESSOR].include?(name) }
  end
  %w[bin man bash_completion zsh_completion fish_completion pwsh_completion].each do |name|
    define_method(name) { Folder.new(name) }
  end
  (1..8).each { |section| define_method("man#{section}") { man/"man#{section}" } }

  def self.test(&block) = define_method(:run_test, &block)
  def assert_predicate(file, question) = SEEN[:tested] << [file.path, file.public_send(question)]
end

load PATH
formula = Formula.subclasses.first
formula.new.install
formula.new.run_test
puts JSON.generate(SEEN.merge(class: formula.name))
