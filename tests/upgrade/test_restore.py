from tests.support.daemon import Rota, until


def test_a_backup_that_the_released_code_made_is_restored(released, tmp_path):
    feed, handled = tmp_path / "feed", tmp_path / "handled"
    feed.write_text('{"id": "old"}\n')
    released.write(f"""[workflow.job]
        watch = {{ source = "command", command = ["cat", "{feed}"], existing = true }}
        command = "echo ran >> {handled}"
        """)
    released.start().run_of("job", "success")
    released("backup", backup := tmp_path / "monday.db")
    feed.write_text('{"id": "old"}\n{"id": "new"}\n')
    released("poll", "job")
    until(lambda: [run["outcome"] for run in released.client.get("runs")] == ["success"] * 2)
    released.stop()

    with Rota(released.folder) as rota:
        assert "not known" not in rota("restore", backup).stdout
        rota.start()
        (need,) = until(lambda: rota.client.get("needs"))
        assert (need["kind"], need["detail"]) == ("flood", "new")
        assert (len(rota.client.get("runs")), handled.read_text()) == (1, "ran\nran\n")
