"""A logger, which shows warnings and errors."""

import logging

from ... import _lazy

_logger = logging.getLogger("mindspore")
debug, info, warning = _logger.debug, _logger.info, _logger.warning
error, critical = _logger.error, _logger.critical

__getattr__ = _lazy.importer(__name__, {})
