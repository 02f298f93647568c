r"""The real `codex` and `claude`, logged in against loopback servers whose model is a script.

    with Programs(tmp_path) as programs:
        programs.claude.script = lambda prompt: Play({"summary": "Done."}, edits={"a.py": "x = 1\n"})
        programs.codex.script = lambda prompt: {"findings": []}
        world.cli("loop", "Add a.py", env=programs.env)

`scripts/install-programs` installs them.
"""

from .installed import Programs, llama_server
from .models import AgentPrompt, AgentTurn

__all__ = ["AgentPrompt", "AgentTurn", "Programs", "llama_server"]
