"""What follows a channel: the package managers, and GitHub's own flags.

`pack` imports this list, so that every store's secrets are declared before a build script starts. A store
therefore imports what is slow, such as templates and the verifier, only where it is used.
"""

from relkit.publish.stores.github import GitHubFlags
from relkit.publish.stores.homebrew import HomebrewTap
from relkit.publish.stores.npm import NpmRegistry
from relkit.publish.stores.oci import ImageRegistry
from relkit.publish.stores.pypi import PythonIndex
from relkit.publish.stores.scoop import ScoopBucket
from relkit.publish.stores.store import Store

# In the order in which they move. GitHub's flags come last, since they announce the release.
STORES: tuple[type[Store], ...] = (
    HomebrewTap,
    ScoopBucket,
    ImageRegistry,
    NpmRegistry,
    PythonIndex,
    GitHubFlags,
)
