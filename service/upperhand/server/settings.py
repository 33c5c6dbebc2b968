"""The service's settings, checked before it starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from upperhand.jobs.webhooks import Receiver
from upperhand.model.keys import Keys, SettingsError
from upperhand.store.redis.topology import connector


@dataclass(frozen=True)
class Settings:
    keys: Keys
    redis_url: str = field(repr=False)
    origins: frozenset[str] = frozenset()
    metrics_folder: str | None = None
    private_redis: bool = False  # whether the Redis is the service's own
    webhook: Receiver | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Settings":
        keys = Keys.from_environment(environment)
        if not (url := environment.get("REDIS_URL", "").strip()):
            raise SettingsError("Set REDIS_URL, or run `upperhand serve`, which starts a Redis.")
        connector(url)
        listed = environment.get("UPPERHAND_CORS_ORIGINS", "").replace(",", " ").split()
        origins = frozenset(map(_origin, listed))
        metrics_folder = environment.get("PROMETHEUS_MULTIPROC_DIR")
        webhook = Receiver.from_environment(environment)
        return cls(keys, url, origins, metrics_folder, webhook=webhook)


def _origin(text: str) -> str:
    """`text` as a browser would send it."""
    if text == "*":
        return text
    parts = urlsplit(text.lower())
    if not (parts.scheme and parts.netloc) or parts.path.strip("/") or "*" in parts.netloc:
        raise SettingsError(
            f"UPPERHAND_CORS_ORIGINS has {text!r}. List origins such as https://shop.example, "
            "with commas between and no paths."
        )
    usual_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    return f"{parts.scheme}://{parts.netloc.removesuffix(usual_port)}"
