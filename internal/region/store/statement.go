package store

import (
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// statement is SQL that is put together from parts, with its arguments.
type statement struct {
	sql  []byte
	args []any
}

// add appends SQL that has a ? for each argument.
func (s *statement) add(sql string, args ...any) {
	for _, arg := range args {
		before, after, _ := strings.Cut(sql, "?")
		s.args, sql = append(s.args, arg), after
		s.sql = strconv.AppendInt(append(append(s.sql, before...), '$'), int64(len(s.args)), 10)
	}
	s.sql = append(s.sql, sql...)
}

func (s *statement) queue(b *pgx.Batch) *pgx.QueuedQuery { return b.Queue(string(s.sql), s.args...) }

// columns say how to send any number of rows in one statement, as an array for each column.
type columns[R any] []column[R]

type column[R any] struct {
	name   string
	unnest string
	array  func([]R) any
}

// col declares a column: its name, its SQL type, and its value in a row.
func col[R, V any](name, sqlType string, value func(R) V) column[R] {
	return column[R]{name, `unnest(?::` + sqlType + `[]) AS ` + name, func(rows []R) any { return arrayOf(rows, value) }}
}

// names lists the columns, each after a prefix.
func (cs columns[R]) names(prefix string) string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = c.name
	}
	return prefix + strings.Join(names, `, `+prefix)
}

// addSelect appends a query that yields rows. In a select list unnest streams, where in
// FROM it would first copy each array.
func (cs columns[R]) addSelect(s *statement, rows []R) {
	separator := `SELECT `
	for _, c := range cs {
		s.add(separator)
		s.add(c.unnest, c.array(rows))
		separator = `, `
	}
}

// addInsert appends a statement that inserts rows.
func (cs columns[R]) addInsert(s *statement, table string, rows []R) {
	s.add(`INSERT INTO ` + table + ` (` + cs.names(``) + `) `)
	cs.addSelect(s, rows)
}

// queueWith queues SQL that reads rows under the name "given", unless there are none.
func (cs columns[R]) queueWith(b *pgx.Batch, rows []R, sql string) {
	if len(rows) == 0 {
		return
	}
	var s statement
	s.add(`WITH given AS (`)
	cs.addSelect(&s, rows)
	s.add(`) ` + sql)
	s.queue(b)
}

// arrayOf picks one value from each row, as an argument.
func arrayOf[R, V any](rows []R, pick func(R) V) pgtype.FlatArray[V] {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = pick(row)
	}
	return values
}
