def test_fresh_database_is_not_the_shared_one(postgres, fresh_postgres):
    with fresh_postgres.connect() as connection:
        connection.execute("create table only_here ()")
    with postgres.connect() as connection:
        assert connection.execute("select to_regclass('only_here')").fetchone() == (None,)
