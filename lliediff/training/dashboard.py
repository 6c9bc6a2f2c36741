"""The ablation dashboard: a saved view of a W&B project."""

from typing import Any

from lliediff.errors import UserError, import_extra
from lliediff.losses.weighted import IMAGE_TERMS
from lliediff.metrics.catalog import METRICS
from lliediff.training.tracking import import_wandb, require_login

_VALIDATION = ("psnr", "ssim", "psnr_gt_mean", "ssim_gt_mean")


def build_workspace(entity: str, project: str, group: str | None) -> Any:
    if group and not (group.isprintable() and set(group).isdisjoint("'\\")):
        # wandb-workspaces writes the name into an expression, between quotes and unescaped.
        raise UserError(f"W&B can't filter by the group {group!r}: it holds a quote, a backslash or a line end")
    import_wandb()
    workspaces = import_extra("wandb_workspaces.workspaces", "dashboard")
    panels = import_extra("wandb_workspaces.reports.v2", "dashboard")

    def curves(keys: list[str]) -> list[Any]:
        return [panels.LinePlot(title=key, x="step", y=[key]) for key in keys]

    sections = {
        "Validation": curves([f"val/{name}" for name in _VALIDATION]),
        "Test set": [panels.BarPlot(title=metric.label, metrics=[f"test/{name}"]) for name, metric in METRICS.items()],
        "Pictures": [panels.MediaBrowser(media_keys=["val/panels"], num_columns=1)],
        "Loss": curves([f"train/{name}" for name in ("total", "noise", *IMAGE_TERMS)]),
        "Rates": [
            panels.LinePlot(title="Learning rates", x="step", metric_regex="^lr/"),
            *curves(["images_per_second"]),
        ],
        "Settings": [panels.RunComparer(diff_only="split")],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"Ablations: {group}" if group else "Ablations",
        sections=[workspaces.Section(name=name, panels=content, is_open=True) for name, content in sections.items()],
        runset_settings=workspaces.RunsetSettings(
            filters=workspaces.And(workspaces.Metric("Group") == group) if group else ""
        ),
    )


def publish(entity: str, project: str, group: str | None) -> str:
    """Save the view, and return its address."""
    workspace = build_workspace(entity, project, group)
    require_login()
    try:
        return workspace.save().url
    except Exception as error:
        raise UserError(f"W&B did not save the dashboard: {error}") from error
