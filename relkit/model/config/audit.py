"""[audit]"""

from relkit.model.config.section import Section


class AuditPolicy(Section):
    pass
