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

Three mistakes do not stop a start, but `gcs run`, `gcs doctor`, `gcs settings` and the log warn of
them: a variable such as `GCS_MEMORY_BUDGET` that is nearly ours, a budget above the machine's
memory, and a path in literal quotes, which is read without them.

## Change a setting while the server runs

```sh
gcs settings                             # each value in force, and where it came from
gcs settings set MEMORY_BUDGET 4GiB
gcs settings unset MEMORY_BUDGET
```

A change is checked first, and a bad one changes nothing. The defaults that derive from the budget
follow it. The table says which settings apply at once, and which wait for
[`gcs restart`](running.md#restart-the-server-on-new-code); the command tells you too. A new
`LOG_BUFFER` drops the logs that were waiting on disk for a slow subscriber.

A change beats the flag, the variable and the file until you unset it, and the log says so at each
start. It is kept in `.settings.json` in the store's folder, so it outlasts a crash and, in a
durable folder, the head. It is in neither Redis nor a backup, so give a new head the variable too.

## Every setting

| Setting | Default | A change applies | Meaning |
|---|---|---|---|
"""
_RAYS_SETTINGS = """
## Ray's own settings

These keep their meaning and their defaults. Give them as usual, in `_system_config` or as
`RAY_<name>`. The server passes every other key on to the raylets, unread.

"""


def settings_page() -> str:
    rows = "".join(
        f"| `{name.upper()}` | {setting.describe_default()} | {setting.applies} | "
        f"{setting.help} |\n"
        for name, setting in DEFINITIONS.items()
    )
    honoured = [item.name for item in SETTINGS if item.name not in UNSUPPORTED]
    return _INTRODUCTION + rows + _RAYS_SETTINGS + "".join(f"- `{name}`\n" for name in honoured)


if __name__ == "__main__":
    print(settings_page(), end="")
