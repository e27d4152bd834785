// node-postgres, against the server at $DATABASE_URL.
import assert from "node:assert/strict";
import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 2, options: "-c TimeZone=Asia/Kathmandu" });
const column = async (sql, values) => (await pool.query({ text: sql, values, rowMode: "array" })).rows.flat();

const row = {
  id: 1,
  flag: true,
  big: "-4611686018427387904",
  ratio: 0.1,
  price: "12345678.9012",
  label: "it's \\ é\t",
  blob: Buffer.from([0, 255, 92]),
  day: new Date(2024, 2, 4),
  clock: "23:59:59.999999",
  wall: new Date(2024, 2, 4, 23, 30, 0, 5),
  instant: new Date("2024-03-04T23:30:00.005-03:30"),
  took: "3 days 00:00:05",
  token: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
  doc: { a: [1, null, "é"] },
  raw: { b: 1.5 },
  numbers: [1, null, 3],
  words: ["a,b", "NULL", null, '"\\', ""],
};

assert.deepEqual(await column("SELECT tablename FROM pg_tables WHERE schemaname = $1", ["public"]), ["kinds"]);
const columns = "SELECT column_name FROM information_schema.columns WHERE table_name = $1 ORDER BY ordinal_position";
assert.deepEqual(await column(columns, ["kinds"]), Object.keys(row));

const places = Object.keys(row).map((_, index) => `$${index + 1}`);
const inserted = await pool.query(`INSERT INTO kinds VALUES (${places}) RETURNING id`, Object.values(row));
assert.deepEqual([inserted.command, inserted.rowCount, inserted.rows], ["INSERT", 1, [{ id: 1 }]]);

const [found] = (await pool.query("SELECT * FROM kinds WHERE id = ANY($1)", [[1, 2]])).rows;
assert.deepEqual({ ...found.took }, { days: 3, seconds: 5 });
assert.deepEqual({ ...found, took: row.took }, row);
assert.deepEqual(await column("SELECT instant + $1::interval FROM kinds", ["1 hour"]), [new Date(+row.instant + 3600_000)]);

const client = await pool.connect();
await client.query("BEGIN");
await client.query("DELETE FROM kinds");
await assert.rejects(client.query("INSERT INTO kinds (id, label) VALUES ($1, $2)", [2, null]), { code: "23502" });
await client.query("ROLLBACK");
client.release();
assert.deepEqual((await pool.query("SELECT count(*) FROM kinds")).rows, [{ count: "1" }]);
await pool.end();
