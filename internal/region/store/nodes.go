package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/region/clock"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// NodeMemory is how long a node that has stopped reporting is remembered.
const NodeMemory = time.Minute

// observation is what a probe reads.
type observation struct {
	head             int64
	durable, standby bool
	// The clock's correction: as the database has it, and as it should.
	stored, correction clock.Correction
}

// look reads the database's clock, and sets the region's by it.
func (w *Watchdog) look(ctx context.Context, conn postgres.Conn, node string) (seen observation, err error) {
	var (
		b       pgx.Batch
		reading = clock.Reading{Asked: clock.Uptime()}
	)
	b.Queue(`SELECT clock_timestamp(), correction, since, (SELECT max(reported_at) FROM nodes WHERE id <> $1), position,
		current_setting('synchronous_commit') <> 'off', current_setting('synchronous_standby_names') <> '' FROM clock, cursors WHERE own`, node,
	).QueryRow(func(row pgx.Row) error {
		return row.Scan(&reading.Database, &reading.Stored.Amount, &reading.Stored.Since, (*zeronull.Timestamptz)(&reading.OtherNodeTime),
			&seen.head, &seen.durable, &seen.standby)
	})
	if err := conn.Send(ctx, &b); err != nil {
		return seen, err
	}
	reading.Answered = clock.Uptime()
	seen.stored, seen.correction = reading.Stored, w.clock.Observe(reading)
	return seen, nil
}

// post commits a node's report and any new correction, and reads the other nodes' reports.
func (w *Watchdog) post(ctx context.Context, conn postgres.Conn, seen observation, report *onecabv1.Node) error {
	data, err := proto.Marshal(report)
	if err != nil {
		return err
	}
	var (
		b     pgx.Batch
		nodes []*onecabv1.Node
		now   = w.clock.Now()
	)
	b.Queue(`INSERT INTO nodes VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET (reported_at, report) = ($2, $3)`, report.GetId(), now, data)
	if !seen.correction.Equal(seen.stored) {
		b.Queue(`UPDATE clock SET (correction, since) = ($1, $2) WHERE since = $3`, seen.correction.Amount, seen.correction.Since, seen.stored.Since)
	}
	b.Queue(`DELETE FROM nodes WHERE id IN (SELECT id FROM nodes WHERE reported_at NOT BETWEEN $1 AND $2 FOR UPDATE SKIP LOCKED)`,
		now.Add(-NodeMemory), now.Add(NodeMemory))
	b.Queue(`SELECT report FROM nodes`).Query(func(rows pgx.Rows) (err error) {
		nodes, err = pgx.CollectRows(rows, scanMessage[onecabv1.Node])
		return err
	})
	if err := conn.Send(ctx, &b); err != nil {
		return err
	}
	w.nodes.Store(&nodes)
	return nil
}

func (w *Watchdog) removeNode(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = w.control.Exec(ctx, `DELETE FROM nodes WHERE id = $1`, id) // else it falls silent, and is forgotten
}

// Nodes returns the reports of the region's nodes, as this node's last successful probe read them.
func (w *Watchdog) Nodes() []*onecabv1.Node { return *w.nodes.Load() }
