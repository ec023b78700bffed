"""What a chapter's run cost: its time, its memory and the wait for its first figure."""

from datetime import datetime

from nbformat import NotebookNode

from .chapters import Chapter, code_cells, executed


def first_figure(run: NotebookNode) -> float | None:
    """Seconds from the start of the first cell to the end of the first that draws a figure, still or live."""
    cells = code_cells(run)
    for cell in cells:
        if any(_is_figure(output.get("data", {})) for output in cell.outputs):
            start, end = cells[0].metadata.papermill.start_time, cell.metadata.papermill.end_time
            return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
    return None


def _is_figure(data: dict[str, str]) -> bool:
    return "application/vnd.jupyter.widget-view+json" in data or 'class="flat-figure"' in data.get("text/html", "")


def table(chapters: list[Chapter]) -> str:
    """The costs of the chapters' latest default runs, in Markdown."""
    rows = ["| Chapter | Wall time (s) | First figure (s) | Peak memory (MB) |", "|---|--:|--:|--:|"]
    for chapter in chapters:
        run = executed(chapter)
        cost, wait = run.metadata.run, first_figure(run)
        shown = "" if wait is None else f"{wait:.0f}"
        rows.append(f"| `{chapter.name}` | {cost.seconds:.0f} | {shown} | {cost.megabytes:.0f} |")
    return "\n".join(rows)
