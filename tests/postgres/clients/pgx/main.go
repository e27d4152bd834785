// pgx, against the server at $DATABASE_URL.
package main

import (
	"context"
	"log"
	"os"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

type Kinds struct {
	ID      int32
	Flag    bool
	Big     int64
	Ratio   float64
	Price   string
	Label   string
	Blob    []byte
	Day     time.Time
	Clock   string
	Wall    time.Time
	Instant time.Time
	Took    time.Duration
	Token   string
	Doc     map[string]any
	Raw     map[string]any
	Numbers []int32
	Words   []string
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func equal(found, expected any) {
	if !reflect.DeepEqual(found, expected) {
		log.Panicf("found %v, expected %v", found, expected)
	}
}

func main() {
	ctx := context.Background()
	pool := must(pgxpool.New(ctx, os.Getenv("DATABASE_URL")+"?timezone=Asia/Kathmandu"))
	defer pool.Close()
	check(pool.Ping(ctx))

	tables := must(pool.Query(ctx, "SELECT table_name FROM information_schema.tables WHERE table_schema = $1 ORDER BY 1", "public"))
	equal(must(pgx.CollectRows(tables, pgx.RowTo[string])), []string{"kinds", "labels"})
	listed := must(pool.Query(ctx, "SELECT attname FROM pg_attribute WHERE attrelid = 'kinds'::regclass AND attnum > 0 ORDER BY attnum"))
	columns := must(pgx.CollectRows(listed, pgx.RowTo[string]))

	row := Kinds{
		1, true, -1 << 62, 0.1, "12345678.9012", "it's \\ é\t", []byte{0, 255, 92},
		time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC), "23:59:59.999999", time.Date(2024, 3, 10, 2, 30, 0, 1000, time.UTC),
		time.Date(2024, 3, 4, 23, 30, 0, 5000, time.Local), 90 * time.Minute, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
		map[string]any{"a": "é"}, map[string]any{"b": 1.5}, []int32{1, 3}, []string{"a,b", "NULL", "\"\\", ""},
	}
	var values []any
	for field := range reflect.TypeOf(row).NumField() {
		values = append(values, reflect.ValueOf(row).Field(field).Interface())
	}
	readBack := func() {
		found := must(pgx.CollectOneRow(must(pool.Query(ctx, "DELETE FROM kinds WHERE id = ANY($1) RETURNING *", []int32{1, 2})), pgx.RowToStructByName[Kinds]))
		equal(found, row)
	}

	insert := "INSERT INTO kinds VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)"
	must(pool.Exec(ctx, insert, values...))
	readBack()
	equal(must(pool.CopyFrom(ctx, pgx.Identifier{"public", "kinds"}, columns, pgx.CopyFromRows([][]any{values}))), int64(1))
	readBack()

	check(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		batch := &pgx.Batch{}
		batch.Queue("INSERT INTO kinds (id, took) VALUES ($1, $2::interval)", 2, time.Hour)
		batch.Queue("INSERT INTO kinds (id) VALUES ($1) ON CONFLICT DO NOTHING", 2)
		check(tx.SendBatch(ctx, batch).Close())
		nested := must(tx.Begin(ctx))
		must(nested.Exec(ctx, "DELETE FROM kinds"))
		return nested.Rollback(ctx)
	}))
	var took time.Duration
	check(pool.QueryRow(ctx, "SELECT took FROM kinds WHERE id = $1", pgx.QueryExecModeSimpleProtocol, 2).Scan(&took))
	equal(took, time.Hour)
}
