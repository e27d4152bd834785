import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import com.zaxxer.hikari.HikariDataSource;
import org.postgresql.util.PGInterval;

/** pgjdbc, against the server at the JDBC URL that is its argument. */
public class Check {
    static void equal(Object found, Object expected) {
        if (!Objects.deepEquals(found, expected)) {
            throw new AssertionError("found " + found + ", expected " + expected);
        }
    }

    static List<String> column(ResultSet rows, String... names) throws SQLException {
        List<String> texts = new ArrayList<>();
        while (rows.next()) {
            List<String> parts = new ArrayList<>();
            for (String name : names) {
                parts.add(rows.getString(name));
            }
            texts.add(String.join(" ", parts));
        }
        return texts;
    }

    static void metadata(DatabaseMetaData data) throws SQLException {
        equal(column(data.getCatalogs(), "TABLE_CAT").contains(data.getConnection().getCatalog()), true);
        equal(column(data.getSchemas(), "TABLE_SCHEM"), List.of("information_schema", "pg_catalog", "public"));
        String[] kinds = {"TABLE", "VIEW"};
        equal(column(data.getTables(null, null, "%", kinds), "TABLE_NAME", "TABLE_TYPE"), List.of("kinds TABLE", "labels VIEW"));
        List<String> columns = column(data.getColumns(null, "public", "kinds", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE");
        equal(columns.size(), 17);
        equal(List.of(columns.get(0), columns.get(4), columns.get(15)), List.of("id int4 10 NO", "price numeric 12 YES", "numbers _int4 10 YES"));
        equal(column(data.getPrimaryKeys(null, "public", "kinds"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME"), List.of("id 1 kinds_pkey"));
        List<String> indexes = column(data.getIndexInfo(null, "public", "kinds", false, true), "INDEX_NAME", "COLUMN_NAME");
        equal(indexes, List.of("kinds_pkey id", "one_token token", "by_day day", "by_day big"));
        equal(column(data.getBestRowIdentifier(null, "public", "kinds", 0, false), "COLUMN_NAME"), List.of("id"));
        equal(column(data.getImportedKeys(null, "public", "kinds"), "FK_NAME"), List.of());
        equal(column(data.getExportedKeys(null, "public", "kinds"), "FK_NAME"), List.of());
        equal(column(data.getFunctions(null, "public", "%"), "FUNCTION_NAME"), List.of());
        equal(column(data.getProcedures(null, "public", "%"), "PROCEDURE_NAME"), List.of());
        equal(column(data.getUDTs(null, "public", "nothing", null), "TYPE_NAME"), List.of());
        equal(column(data.getTablePrivileges(null, "public", "kinds"), "PRIVILEGE").contains("SELECT"), true);
        equal(column(data.getTypeInfo(), "TYPE_NAME").contains("timestamptz"), true);
        equal(data.getMaxColumnNameLength(), 63);
        equal(data.getDefaultTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
        equal(data.getSQLKeywords().contains("limit"), true);
    }

    static void roundTrip(Connection connection) throws SQLException {
        Object[] values = {
            1, true, -(1L << 62), 0.1, new BigDecimal("12345678.9012"), "it's \\ é\t", new byte[] {0, -1, 92},
            java.sql.Date.valueOf("2024-03-04"), Time.valueOf("23:59:59"), Timestamp.valueOf("2024-03-04 23:30:00.000005"),
            Timestamp.from(Instant.parse("2024-07-04T23:30:00.000005Z")), new PGInterval("1 mon 3 days 00:00:05"),
            UUID.fromString("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"), "{\"a\": \"é\"}", "{\"b\":  1}",
            new Integer[] {1, null, 3}, new String[] {"a,b", "NULL", null, "\"\\", ""},
        };
        String sql = "INSERT INTO kinds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?::jsonb, ?::json, ?, ?)";
        try (PreparedStatement insert = connection.prepareStatement(sql, Statement.RETURN_GENERATED_KEYS)) {
            for (int index = 0; index < values.length; index++) {
                insert.setObject(index + 1, values[index]);
            }
            equal(insert.executeUpdate(), 1);
            equal(column(insert.getGeneratedKeys(), "id"), List.of("1"));
        }

        // After five runs the driver changes to binary values.
        String query = "SELECT \"public\".\"kinds\".* FROM \"public\".\"kinds\" WHERE \"public\".\"kinds\".\"day\" = ? AND instant = ?";
        try (PreparedStatement select = connection.prepareStatement(query)) {
            for (int run = 0; run < 7; run++) {
                select.setDate(1, (java.sql.Date) values[7]);
                select.setObject(2, OffsetDateTime.parse("2024-07-05T01:30:00.000005+02:00"));
                ResultSet row = select.executeQuery();
                equal(row.next(), true);
                equal(row.getMetaData().getColumnTypeName(14), "jsonb");
                for (int index = 0; index < values.length; index++) {
                    Object found = row.getObject(index + 1);
                    found = found instanceof Array array ? array.getArray() : found;
                    equal(values[index] instanceof String ? found.toString() : found, values[index]);
                }
            }
        }
    }

    static void transactions(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
        equal(connection.getTransactionIsolation(), Connection.TRANSACTION_SERIALIZABLE);
        try (PreparedStatement insert = connection.prepareStatement("INSERT INTO kinds (id) VALUES (?)")) {
            for (int id = 2; id < 6; id++) {
                insert.setInt(1, id);
                insert.addBatch();
            }
            equal(insert.executeBatch(), new int[] {1, 1, 1, 1});
        }
        Savepoint savepoint = connection.setSavepoint();
        connection.createStatement().execute("DELETE FROM kinds");
        connection.rollback(savepoint);
        connection.commit();

        connection.setReadOnly(true);
        Statement pages = connection.createStatement();
        pages.setFetchSize(2);
        equal(column(pages.executeQuery("SELECT id FROM kinds ORDER BY id"), "id"), List.of("1", "2", "3", "4", "5"));
        String state = null;
        try {
            pages.execute("DELETE FROM kinds");
        } catch (SQLException refusal) {
            state = refusal.getSQLState();
        }
        equal(state, "25006");
        connection.rollback();
    }

    public static void main(String[] arguments) throws SQLException {
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(arguments[0]);
            pool.setMaximumPoolSize(2);
            try (Connection connection = pool.getConnection()) {
                equal(connection.getSchema(), "public");
                metadata(connection.getMetaData());
                roundTrip(connection);
                transactions(connection);
            }
        }
    }
}
