from ._flags import switch

set_fastpath_enabled, get_fastpath_enabled = switch()
