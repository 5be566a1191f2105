def test_it_ranks_the_rows_and_names_their_columns(akpca, plant):
    rows = plant[:600].copy()
    rows.loc[100, "flow"] += 1e6
    rows.loc[200, "heat"] += 40
    rows.loc[300, "level"] = rows["level"][rows["level"].sub(rows["level"][300]).abs().idxmax()]
    rows.to_csv("table.csv", index=False)
    outcome = akpca("outliers", "table.csv", "--contamination", 0.01)
    table = outcome.table
    assert list(table) == ["rank", "row", "time", "columns", "readings", "index", "outlier"]
    assert table[["row", "columns"]][:3].values.tolist() == [
        [101, "flow"],
        [201, "heat"],
        [301, "level"],
    ]
    assert table["time"][0] == rows["time"][100]
    assert table["readings"][1].startswith(f"heat read {rows['heat'][200]:.3g} (expected")
    assert sorted(table["row"]) == list(range(1, 601))
    assert 3 <= table["outlier"].sum() == (table["index"] > 1).sum() <= 9
    assert akpca("outliers", "table.csv", "--contamination", 0.01, "--top", 2).table.equals(
        table[:2]
    )


def test_gaps_and_too_few_rows(akpca, plant):
    plant.loc[5, "flow"] = None
    plant[:30].to_csv("table.csv", index=False)
    akpca("outliers", "table.csv").assert_refused("--skip-gaps")
    assert sorted(akpca("outliers", "table.csv", "--skip-gaps").table["row"]) == [
        *range(1, 6),
        *range(7, 31),
    ]
    plant[10:20].to_csv("table.csv", index=False)
    akpca("outliers", "table.csv").assert_refused("10 complete rows")
