"""`relkit pin`: rewrites actions to commits, and images to digests."""
