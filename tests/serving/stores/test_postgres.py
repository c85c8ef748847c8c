"""PostgreSQL as it is really hosted."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest

import neuralbandit as nb
from agents import ARMS, has_recovered, select, serve, until
from loopback_proxy import Proxy
from neuralbandit._serving.cluster import registry
from neuralbandit._serving.stores import schema
from scratch_postgres import ScratchPostgres, execute

BACKENDS = """SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
    AND pid <> pg_backend_pid()"""


def test_a_database_that_publishes_its_changes_lets_every_row_be_deleted(hosted_url, clock):
    with nb.Agent({"a": {"x": 1}}, storage=hosted_url, clock=clock, checkpoint_every=5) as agent:
        for clock.now in 0, 1000:
            agent.describe_arm("a", {"x": clock.now})
            agent.reward(agent.choose({"town": "Zürich"}, visitor=clock.now).id, 0.1 + 0.2)
        assert (agent.erase(0), agent.prune(before=1)) == (1, 1)
    with nb.Agent(storage=hosted_url, clock=clock) as agent:
        log = agent.log()
    assert (log.contexts, list(log.rewards)) == ([{"town": "Zürich"}], [0.1 + 0.2])


def test_nothing_is_left_in_a_pooled_session(hosted_url):
    import psycopg

    changed = """SELECT name FROM pg_settings WHERE source = 'session' AND name !~ 'client_encoding'
        UNION ALL SELECT name FROM pg_prepared_statements
        UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
            AND pid = pg_backend_pid()"""
    with nb.Agent(ARMS, storage=hosted_url, sync=False) as agent:
        serve(agent, 10)
    unvisited = {pid for (pid,) in execute(hosted_url, BACKENDS)}
    with psycopg.connect(hosted_url, autocommit=True, prepare_threshold=None) as other:
        for _ in range(20):
            with other.transaction():
                unvisited -= set(other.execute("SELECT pg_backend_pid()").fetchone())
                assert other.execute(changed).fetchall() == []
    assert not unvisited


def test_an_encoding_that_lacks_letters_is_refused_at_once(server_url):
    execute(server_url, "CREATE DATABASE western ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    try:
        with pytest.raises(ValueError, match="LATIN1.*UTF8"):
            nb.Agent(ARMS, storage=urlsplit(server_url)._replace(path="/western").geturl())
    finally:
        execute(server_url, "DROP DATABASE western WITH (FORCE)")


def test_calls_that_give_up_on_a_locked_table_leave_no_backend_waiting(postgres_url, impatient):
    import psycopg

    with nb.Agent(ARMS, storage=postgres_url) as agent, psycopg.connect(postgres_url) as other:
        other.execute("LOCK TABLE nb_default_claims")
        for _ in range(8):
            with impatient(agent, 0.2):
                agent.choose({})
            until(lambda: has_recovered(agent))
        assert agent.stats().unrecorded == 8
        until(lambda: len(execute(postgres_url, BACKENDS)) <= 5)


def test_the_primary_is_found_behind_a_standby(postgres_url):
    primary = urlsplit(postgres_url)
    with ScratchPostgres(primary.password, fsync="off") as standby:
        execute(standby.url, f"CREATE DATABASE {primary.path[1:]}")
        standby.restart_as_standby()
        hosts = f"{urlsplit(standby.url).netloc},{primary.hostname}:{primary.port}"
        with nb.Agent(ARMS, storage=primary._replace(netloc=hosts).geturl()) as agent:
            serve(agent, 3)
            assert agent.stats().learnt == 3


def test_urls_that_were_written_for_other_libraries(postgres_url, path):
    for driver in "psycopg", "psycopg2":
        nb.Agent(ARMS, storage=postgres_url.replace("://", f"+{driver}://")).close()
    for url, named in [
        (f"{postgres_url}?schema=public", "'schema'.*search_path"),
        (f"{postgres_url}?sslmode=prefer&pgbouncer=true", "'pgbouncer'"),
        (f"sqlite:///{path}?timeout=20", "timeout=20"),
    ]:
        with pytest.raises(ValueError, match=named) as raised:
            nb.Agent(ARMS, storage=url)
        assert "password" not in str(raised.value)
    assert not list(path.parent.iterdir())


def test_a_crash_of_the_server_loses_no_acknowledged_reward():
    """Left to itself, this server would keep its latest commits in memory for ten seconds."""
    lax = {"fsync": "off", "synchronous_commit": "off", "wal_writer_delay": "10s"}
    with ScratchPostgres(**lax) as server, nb.Agent(ARMS, storage=server.url) as agent:
        for _ in range(2):
            serve(agent, 10)
            server.restart("immediate")
            until(lambda: has_recovered(agent))
        stats = agent.stats()
    assert (stats.decisions, stats.rewarded, stats.learnt) == (20, 20, 20)


def test_connections_that_were_closed_while_idle_cost_no_call(postgres_url):
    with nb.Agent(ARMS, storage=postgres_url) as agent:
        choice = agent.choose({}, visitor="u1")
        agent.prune(before=0)
        idle = agent._driver._database, agent._driver._running.feeder.learner.archive.database
        for database in idle:
            backend = database.value("SELECT pg_backend_pid()")
            execute(postgres_url, f"SELECT pg_terminate_backend({backend}, 30000)")
        assert agent.reward(choice.id, 1)
        assert agent.erase("u1") == 1


def test_a_call_waits_for_a_silent_server_only_as_long_as_its_timeout(postgres_url, impatient):
    with Proxy(postgres_url) as proxy, nb.Agent(ARMS, storage=proxy.url) as agent:
        choice = agent.choose({})
        with impatient(agent, 0.5), proxy.silent(), ThreadPoolExecutor(8) as pool:
            with pytest.raises(OSError, match="did not answer in time"):
                agent.reward(choice.id, 1)
            assert {one.arm for one in pool.map(agent.choose, [{}] * 20)} <= set(ARMS)
            assert agent._health() == "degraded"
        until(lambda: has_recovered(agent))
        assert agent.stats().unrecorded >= 20


def test_a_learner_notices_that_the_server_has_lost_its_latest_commits(postgres_url):
    """As after a failover to a replica that lagged, behind a pooler that hid it."""
    place = {"storage": postgres_url}
    with nb.Agent(ARMS, **place) as agent:
        serve(agent, 3)
        agent.flush()
        [(last,)] = select(place, "SELECT max(number) FROM @events")
        serve(agent, 3)
        agent.flush()
        lost = [
            f"DELETE FROM nb_default_{it} WHERE number > {last}" for it in ("decisions", "events")
        ]
        execute(postgres_url, "; ".join(lost))
        serve(agent, 2)
        assert agent.stats().learnt == len(agent.log()) == 5


def test_a_part_that_commits_as_its_visitor_is_erased_leaves_no_claim(postgres_url):
    import psycopg

    waiting = f"{BACKENDS} AND wait_event_type = 'Lock'"
    with nb.Agent(ARMS, storage=postgres_url) as agent, ThreadPoolExecutor(1) as pool:
        agent.choose({}, visitor="u1")
        agent.flush()
        feeder = agent._driver._running.feeder
        with psycopg.connect(postgres_url) as worker:
            worker.execute(
                "WITH old AS (DELETE FROM nb_default_claims WHERE visitor <> 0 RETURNING *) "
                "INSERT INTO nb_default_claims SELECT * FROM old"
            )
            revoking = pool.submit(feeder.revoke, "u1")
            until(lambda: execute(postgres_url, waiting))
        revoking.result()
        assert not agent.reward_visitor("u1", 1)


def test_a_session_that_once_missed_an_agent_finds_it_after_waiting_for_its_maker(postgres_url):
    """A pooler hands the session that looked to the transaction that would create."""
    with closing(registry.connect(postgres_url, "default")) as database:
        database.lock()  # a first call reads the catalogue, and so would refresh its cache
        with database.transaction():
            assert registry.version_of(database) == 0
            nb.Agent(ARMS, storage=postgres_url).close()
            database.lock()
            assert registry.version_of(database) == schema.VERSION


def test_a_list_of_numbers_is_parsed_once_and_not_for_every_row(postgres_url):
    """Or a batch's time would grow with the square of its size."""
    query = "SELECT n FROM generate_series(1::bigint, 9) AS n WHERE n IN $numbers"
    with closing(registry.connect(postgres_url, "default")) as database:
        assert "ANY ('{3,-4}'::bigint[])" in str(database.read(f"EXPLAIN {query}", ("[3,-4]",)))
        assert database.read(query, ("[]",)) == []
