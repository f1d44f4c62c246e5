import logging

_logger = logging.getLogger("stagewire_worker")


def log(message: str, level: int = logging.WARNING, **fields: object) -> None:
    """Values go through `repr`, so that nobody's text can forge a line or steer a terminal."""
    said = "".join(f" {name}={value!r}" for name, value in fields.items() if value is not None)
    _logger.log(level, "%s%s", message, said, extra={"stagewire": fields})


def log_traceback(error: BaseException) -> None:
    _logger.error("the work raised an exception", exc_info=error)
