"""[pins]"""

from relkit.model.config.section import Section


class PinPolicy(Section):
    pass
