"""The config's shape and rules. `adapters.config_file` reads it from disk."""

from monitor.config.inputs import InputConfig
from monitor.config.model import ModelConfig
from monitor.config.settings import Config, HttpConfig, KafkaConfig, RelayConfig

__all__ = ["Config", "HttpConfig", "InputConfig", "KafkaConfig", "ModelConfig", "RelayConfig"]
