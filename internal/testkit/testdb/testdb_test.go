package testdb_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/testkit/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestEachDatabaseIsEmptyAndEndsWithItsTest(t *testing.T) {
	var urls []string
	for range 2 {
		t.Run("user", func(t *testing.T) {
			url := testdb.Postgres(t)
			urls = append(urls, url)
			leaked, err := pgx.Connect(t.Context(), url)
			require.NoError(t, err)
			_, err = leaked.Exec(t.Context(), "CREATE TABLE trips ()")
			require.NoError(t, err)
		})
	}
	for _, url := range urls {
		_, err := pgx.Connect(t.Context(), url)
		require.ErrorContains(t, err, "does not exist")
	}
}

func TestEachRedisIsEmptyAndEndsWithItsTest(t *testing.T) {
	for range 2 {
		var client *redis.Client
		t.Run("user", func(t *testing.T) {
			options, err := redis.ParseURL(testdb.Redis(t))
			require.NoError(t, err)
			options.MaxRetries, options.DialerRetries = -1, 1
			client = redis.NewClient(options)
			require.True(t, client.SetNX(t.Context(), "claim", "mine", 0).Val())
		})
		require.Error(t, client.Ping(t.Context()).Err())
		require.NoError(t, client.Close())
	}
}
