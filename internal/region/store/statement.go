package store

import (
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// statement joins the parts that a batch needs into one statement, which costs
// less than several.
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

// column picks one value from each row, as an array for unnest.
func column[R, V any](rows []R, pick func(R) V) pgtype.FlatArray[V] {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = pick(row)
	}
	return values
}
