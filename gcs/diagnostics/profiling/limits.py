"""How long a profile may take, and how large it may be."""

LONGEST_SECONDS = 300
START_UP_SECONDS = 3600
RENDER_SECONDS = 120
HIGHEST_RATE = 500
LARGEST_FILE_BYTES = 128 << 20
LARGEST_REPLY_BYTES = 8 << 20
CPU_FORMATS = ("flamegraph", "speedscope")
