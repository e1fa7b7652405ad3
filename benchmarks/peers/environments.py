"""Each peer's own virtual environment, and the variables that keep it off the network."""

import importlib.util
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Peer:
    name: str
    script: str
    requirements: str
    """The peer itself comes first, then libraries that bear on its speed, or that it needs and omits."""

    def __str__(self) -> str:
        return f"{self.name} {self.requirements.split()[0].partition('==')[2]}"

    def command(self, environments: Path) -> list:
        """What starts the peer's script. Its environment is made first, unless it is there already."""
        folder = environments / self.name.lower().replace(" ", "-")
        python, installed = folder / "bin" / "python", folder / "requirements.txt"
        if not installed.exists() or installed.read_text() != self.requirements:
            uv = [sys.executable, "-m", "uv", "--quiet"]
            subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
            subprocess.run(
                [*uv, "pip", "install", "--python", python, *self.requirements.split()], check=True
            )
            installed.write_text(self.requirements)
        return [python, "-m", f"benchmarks.peers.{self.script}"]


FRAMEWORKS = (
    Peer("Curator", "curator_job", "bespokelabs-curator==0.1.31 litellm==1.83.7 datasets==3.6.0"),
    Peer("Data Designer", "designer_job", "data-designer==0.9.7 httpx==0.29.0"),
    Peer("distilabel", "distilabel_job", "distilabel==1.5.3 openai==3.77.0 datasets==5.2.0 requests"),
)
DEDUPLICATORS = (
    Peer("datasketch", "minhash_job", "datasketch==2.0.0 orjson"),
    Peer("rensa", "minhash_job", "rensa==0.5.0 orjson"),
)


def offline(home: Path) -> dict[str, str]:
    """No telemetry and no downloads, with every cache under `home`."""
    litellm = Path(importlib.util.find_spec("litellm").origin).parent
    return {
        "TELEMETRY_ENABLED": "false",
        "NEMO_TELEMETRY_ENABLED": "false",
        "CURATOR_VIEWER": "false",
        "CURATOR_DISABLE_RICH_DISPLAY": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TIKTOKEN_CACHE_DIR": str(litellm / "litellm_core_utils" / "tokenizers"),
        "HF_HOME": str(home / "huggingface"),
        "CURATOR_CACHE_DIR": str(home / "curator"),
        "DATA_DESIGNER_HOME": str(home / "designer"),
    }
