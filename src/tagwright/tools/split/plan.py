"""How a split is to be made."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tagwright.errors import SettingsError
from tagwright.tools.split.splits import DEV, TEST, Sizes

WAYS = ("random", "time", "group")
CORE_FIELDS = ("user", "item", "tag")


@dataclass(frozen=True)
class Plan:
    by: str = "random"
    group: str | None = None
    """A field or a column."""
    per_user: bool = False
    test_size: float = 0.2
    dev_size: float = 0
    core: Mapping[str, int] = field(default_factory=dict)
    """The fewest posts for each of `CORE_FIELDS`, and under `all` for any other of them that the data has."""
    seed: int = 0
    top_tags: int | None = None
    users: int | None = None
    max_habit: float | None = None
    """A user loses a tag that is on more than this share of their posts."""
    group_repeats: bool = True
    """Whether copies of a post stay on one side, and untagged posts are kept. False in manifest version 1."""

    def __post_init__(self) -> None:
        self._check_way()
        self._check_sizes()
        for option, count in (("--top-tags", self.top_tags), ("--users", self.users)):
            if count is not None and count < 1:
                raise SettingsError(f"{option} takes a number from 1 up, not {count}")
        if self.max_habit is not None and not 0 < self.max_habit <= 1:
            raise SettingsError(f"--max-habit takes a share such as 0.5, not {self.max_habit:g}")
        for name, level in self.core.items():
            if name not in (*CORE_FIELDS, "all") or level < 1:
                raise SettingsError("--core takes a number from 1 up, as in 5, or user=5, item=5 or tag=5")

    @property
    def sizes(self) -> Sizes:
        return {TEST: self.test_size, DEV: self.dev_size} if self.dev_size else {TEST: self.test_size}

    def _check_way(self) -> None:
        if self.by not in WAYS:
            raise SettingsError(f"--by takes one of {', '.join(WAYS)}, not {self.by!r}")
        if self.by == "group" and not self.group:
            raise SettingsError("--by group needs the field or column to group by, as in --group user")
        if self.group is not None and (self.by != "group" or self.per_user):
            other = "--per-user" if self.per_user else f"--by {self.by}"
            raise SettingsError(f"--group and {other} are different ways to split; give one of them")

    def _check_sizes(self) -> None:
        for side, size in self.sizes.items():
            if not (0 < size < 1 or (size >= 1 and float(size).is_integer())):
                raise SettingsError(
                    f"--{'test' if side == TEST else 'dev'}-size takes a share such as 0.2, "
                    f"or a number of posts such as 1000, not {size:g}"
                )
        if sum(size for size in self.sizes.values() if size < 1) >= 1:
            raise SettingsError("--test-size and --dev-size leave nothing for training; make them smaller")
