"""The list of probes, and the filters that its address holds."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

import pandas as pd
from flask import abort
from pydantic import BaseModel, Field, ValidationError
from werkzeug.datastructures import MultiDict

from evalgap.spec.base import Name
from evalgap.spec.dimensions import ACCURACY, column_of
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import Rung, TermName
from evalgap.viewer.audit import ViewedAudit
from evalgap.viewer.flips import ProbeTable

PAGE = 50

Mark = Literal["unsure", "refused", "cut_off", "unscored", "corrected", "disputed"]


class Query(BaseModel, frozen=True):
    """Ids and names only. The text of a search stays in the server's memory, under `search`."""

    system: str | None = None
    workload: Name | None = None
    dimension: Name = ACCURACY
    flipped: Literal["gap"] | TermName | Rung | None = None
    only: tuple[Mark, ...] = ()
    stratum: str | None = None
    search: Name | None = None
    page: Annotated[int, Field(ge=1)] = 1
    repeat: Annotated[int, Field(ge=0)] | None = None
    """On a probe's page. By default, one that flipped."""
    rung: Rung | None = None
    """On a probe's page: the reply to open on."""
    compare: Literal["ends"] | Rung | None = None
    """On a probe's page: just the two shapes, or one rung over every system and repeat."""

    @classmethod
    def read(cls, given: "MultiDict[str, str]") -> Self:
        try:
            fields = {name: value for name, value in given.items() if value}
            return cls.model_validate(fields | {"only": given.getlist("only")})
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            raise InputError(f"The address has a {name} that the viewer does not know.") from None

    def but(self, **changes: object) -> dict[str, Any]:
        """The arguments of an address like this one."""
        return self.model_copy(update=changes).model_dump(exclude_defaults=True, warnings=False)


def table_for(viewed: ViewedAudit, query: Query) -> ProbeTable:
    name = query.system or viewed.audit.audited[0].label
    return viewed.scores.systems.get(name) or abort(404, "The audit has no such system.")


def select(table: ProbeTable, query: Query, matching: Collection[str] | None) -> pd.DataFrame:
    """`matching` are the probes that the search found. Flips in the usual direction come first."""
    if column_of(query.dimension) not in table.units:
        raise InputError("The audit has no such dimension.")
    probes = table.probes
    for name, wanted in (("workload", query.workload), ("stratum", query.stratum)):
        probes = probes[probes[name] == wanted] if wanted else probes
    for mark in query.only:
        probes = probes[probes[mark]]
    if matching is not None:
        probes = probes[probes.index.isin(matching)]
    if query.flipped and len(probes):
        moves = pd.concat(
            table.moves(workload, query.dimension, query.flipped)
            for workload in probes["workload"].unique()
        )
        usual = 1 if moves.sum() > 0 else -1
        probes = probes.join(moves.rename("move"), how="inner").sort_index()
        probes = probes.sort_values("move", ascending=usual < 0, kind="stable")
    return probes
