"""Writes the manual's page of settings: `python -m gcs.settings.reference > docs/settings.md`."""

from gcs.settings.definition import DEFINITIONS
from gcs.settings.ray_config import SETTINGS, UNSUPPORTED

_INTRODUCTION = """\
# Settings

<!-- Written by `make docs` from gcs/settings/definition.py. -->

Most clusters need one setting, the memory budget. Give it where Ray's head is started:

```sh
GCS_SERVER_MEMORY_BUDGET=2GiB gcs run -- ray start --head
```

Each setting can be given in three ways. The first that is present wins.

| Way | Example |
|---|---|
| A flag of `gcs serve` | `--memory-budget 256MiB` |
| A variable, wherever Ray's head is started | `GCS_SERVER_MEMORY_BUDGET=256MiB` |
| A key in the TOML file that `GCS_SERVER_CONFIG` names | `memory_budget = "256MiB"` |

As in Kubernetes, `256MiB` and `256Mi` count in 1,024s, and `1.5 GB` and `500M` in 1,000s. Durations
are written as `500ms`, `30s`, `1h 30m` or `7d`. Case does not matter, so `6M` as a duration is six
minutes. A bare number is bytes or seconds. An unknown name or a bad value stops the start with one
line that names it and the nearest valid one.

| Setting | Default | Meaning |
|---|---|---|
"""
_RAYS_SETTINGS = """
## Ray's own settings

These keep their meaning and their defaults. Give them as usual, in `_system_config` or as
`RAY_<name>`. The server passes every other key on to the raylets, unread.

"""


def settings_page() -> str:
    rows = "".join(
        f"| `{name.upper()}` | {setting.describe_default()} | {setting.help} |\n"
        for name, setting in DEFINITIONS.items()
    )
    honoured = [item.name for item in SETTINGS if item.name not in UNSUPPORTED]
    return _INTRODUCTION + rows + _RAYS_SETTINGS + "".join(f"- `{name}`\n" for name in honoured)


if __name__ == "__main__":
    print(settings_page(), end="")
