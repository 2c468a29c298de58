"""From the build script to a signed release: plan, pack, assemble, sign."""
