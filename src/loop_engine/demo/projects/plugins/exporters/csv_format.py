from exporters import EXPORTERS


def to_csv(rows: list[list[str]]) -> str:
    return "\n".join(",".join(row) for row in rows)


EXPORTERS["csv"] = to_csv
