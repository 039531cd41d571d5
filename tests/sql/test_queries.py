"""What holds for every database."""

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
INSERT = "INSERT INTO t VALUES (:id, :name)"


def test_values_stay_data_and_no_column_is_lost(database):
    query = "SELECT id, name, 7 AS id, 8 AS id_2, ':no; 5%' AS text FROM t WHERE name IN (:a, :b) -- :none"
    output = database.run(query, {"a": "二", "b": "' OR 1=1 --"})["output"]
    assert output == [{"id": 2, "name": "二", "id_3": 7, "id_2": 8, "text": ":no; 5%"}]
    assert database.run("SELECT id FROM t WHERE id > ? AND id < ?", [0, 2])["output"] == [{"id": 1}]


def test_rows_are_one_transaction_that_can_be_corrected_and_lands_once(database, project):
    rows = [{"id": 3, "name": {"k": [1]}}, {"id": 1, "name": "taken"}]
    step = database.step(INSERT + " RETURNING id", rows, write=True)
    flow = {"steps": [step], "outputs": {"rows": "{{ steps.q.output }}", "count": "{{ steps.q.changed }}"}}
    project.flow(flow)
    project.run(code=1)
    assert "row 2 of `params`" in project.stderr
    assert database.ask("SELECT count(*) FROM t") == [(2,)]
    rows[1]["id"] = 4
    project.flow(flow)
    assert project.run()["output"] == {"rows": [{"id": 3}, {"id": 4}], "count": 2}
    rows[:] = [{"id": 5, "name": "late"}]
    project.flow(flow)
    project.run()
    assert database.ask("SELECT name FROM t WHERE id > 2 ORDER BY id") == [('{"k": [1]}',), ("taken",)]


def test_no_rows_write_nothing(database):
    assert database.run(INSERT, [], write=True)["output"] == []


def test_a_reading_step_cannot_write(database, project):
    database.run("DELETE FROM t RETURNING id", code=1)
    assert "`write: true`" in project.stderr
    assert database.ask("SELECT count(*) FROM t") == [(2,)]


def test_a_write_that_times_out_is_known_not_to_have_happened(database, project):
    database.run(f"DELETE FROM t; {ENDLESS.format('count(*)')}", write=True, timeout="1500ms", code=1)
    assert "timed out" in project.stderr
    assert database.ask("SELECT count(*) FROM t") == [(2,)]


def test_an_endless_result_stops_at_max_output(database, project):
    database.run(ENDLESS.format("i"), max_output="10kb", code=1)
    assert "`max_output`" in project.stderr
