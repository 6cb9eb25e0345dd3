"""The rows of a run, as text or Markdown."""

from gpudisc.bench.text import duration

HEADER = ["work", "ours", "beside", "theirs", "ratio", "target", "", "share of ceiling"]
TO_THE_RIGHT = {1, 3, 4, 5}


def _amount(value, unit):
    if unit == "share":
        return f"{value:.1%}" if value < 1 else f"{value:,.0f}"
    return duration(value) if unit == "s" else f"{value / 2**20:,.1f} MiB"


def _times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


def verdict(entry):
    if "absent" in entry:
        return entry["absent"]
    if entry["target"] is None:
        return ""
    return "met" if entry["ratio"] >= entry["target"] else "MISSED"


def _beside(entry, unit):
    target = "" if entry["target"] is None else _times(entry["target"])
    if "absent" in entry:
        return [entry["name"], "", "", target, verdict(entry)]
    found = _amount(entry["value"], unit), _times(entry["ratio"])
    return [entry["name"], *found, target, verdict(entry)]


def lines(row):
    """A row's lines of cells: one for each thing that it stands against."""
    ceiling = row.get("ceiling")
    notes = [f"{ceiling['share']:.0%} of {ceiling['name']}" if ceiling else "", row.get("note")]
    note = "; ".join(filter(None, notes))
    ours = _amount(row["value"], row["unit"]) if "value" in row else ""
    parts = [_beside(entry, row["unit"]) for entry in row["against"]]
    if "error" in row:
        parts.append(["", "", "", "", "FAILED"])
    first, *rest = parts or [[""] * 5]
    return [[row["name"], ours, *first, note], *(["", "", *part, ""] for part in rest)]


def _text(cells):
    widths = [max(map(len, column)) for column in zip(HEADER, *cells, strict=True)]
    return [
        "  ".join(
            text.rjust(width) if place in TO_THE_RIGHT else text.ljust(width)
            for place, (text, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in (HEADER, *cells)
    ]


def _markdown(cells):
    rule = ["---:" if place in TO_THE_RIGHT else "---" for place in range(len(HEADER))]
    return [f"| {' | '.join(line)} |" for line in (HEADER, rule, *cells)]


def _machine(run):
    machine, versions = run["hardware"], run["versions"]
    ceilings = [
        f"{name} {rate / 1e9:,.0f} {'GFLOP/s' if 'arithmetic' in name else 'GB/s'}"
        for name, rate in run["ceilings"].items()
    ]
    return [
        f"Command: `{run['command']}`",
        f"CPU: {machine['cpu']}, {machine['threads']} threads. GPU: {machine['gpu'] or 'none'}.",
        f"Measured ceilings: {', '.join(ceilings) or 'none needed'}.",
        f"Versions: {', '.join(f'{name} {version}' for name, version in versions.items())}.",
        "A ratio is their time or limit over ours, from the best of several warm calls.",
        "A share of a ceiling can pass 100% if the data stay in cache, or the machine is busy.",
        *[f"Rows are {run['scale']:g} of those named, so no verdict holds."] * (run["scale"] != 1),
    ]


def _summary(run):
    entries = [(row, entry) for row in run["rows"] for entry in row["against"]]
    judged = [pair for pair in entries if verdict(pair[1]) in ("met", "MISSED")]
    missed = [pair for pair in judged if verdict(pair[1]) == "MISSED"]
    missed.sort(key=lambda pair: pair[1]["ratio"] / pair[1]["target"])
    absent = dict.fromkeys(entry["absent"] for _, entry in entries if "absent" in entry)
    return [
        f"Targets met: {len(judged) - len(missed)} of {len(judged)}.",
        *(
            f"Missed: {row['name']}: {_times(entry['ratio'])} {entry['name']}, "
            f"for a target of {_times(entry['target'])}."
            for row, entry in missed
        ),
        *(f"Not compared, {reason}." for reason in absent),
        *(f"Not run: {reason}" for reason in run["skipped"]),
        *(f"Failed: {row['name']}: {row['error']}" for row in run["rows"] if "error" in row),
    ]


def render(run, markdown=False):
    bullet, blocks = "- " * markdown, []
    for section in dict.fromkeys(row["section"] for row in run["rows"]):
        cells = [line for row in run["rows"] if row["section"] == section for line in lines(row)]
        blocks += [[f"### {section}"], _markdown(cells)] if markdown else [[section, *_text(cells)]]
    head, foot = ([bullet + line for line in part] for part in (_machine(run), _summary(run)))
    return "\n\n".join("\n".join(block) for block in (head, *blocks, foot))
