"""[sbom]"""

from relkit.model.config.section import Section


class SbomSettings(Section):
    pass
