Gem::Specification.new do |s|
  s.name = "app"
  s.version = "3.0.0"
  s.summary = "a"
  s.authors = ["a"]
  s.add_dependency "web", "~> 1.0"
end
