package main

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/server/api"
	"github.com/onecab/onecab/internal/server/node"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/trust/keyring"
	"github.com/onecab/onecab/internal/wire/transport"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// The designs that onecab is measured against.
const (
	transaction = "a transaction a call"
	statement   = "one statement a call"
	ceiling     = "no storage"
)

const baselineConns = 32

// The least that books idempotently, keeps a rider to one ride and feeds an outbox.
// It has no fence, and none of the indexes that dispatch, deadlines and lists need.
const (
	baselineSchema = `
		CREATE TABLE IF NOT EXISTS bookings (
			id uuid PRIMARY KEY, rider text COLLATE "C" NOT NULL, state smallint NOT NULL, created_at timestamptz NOT NULL, data bytea NOT NULL);
		CREATE UNIQUE INDEX IF NOT EXISTS one_active ON bookings (rider) WHERE state <= 4;
		CREATE TABLE IF NOT EXISTS outbox (position bigserial PRIMARY KEY, data bytea NOT NULL)`
	insertBooking = `INSERT INTO bookings VALUES ($1, $2, 1, $3, $4) ON CONFLICT (id) DO NOTHING`
	insertOutbox  = `INSERT INTO outbox (data) VALUES ($1)`
	insertBoth    = `WITH b AS (` + insertBooking + ` RETURNING data) INSERT INTO outbox (data) SELECT data FROM b`
)

// baseline is a conventional server, behind onecab's own token check, request
// check, city look-up and metrics.
type baseline struct {
	onecabv1.UnimplementedBookingServiceServer
	design   string
	pool     *pgxpool.Pool
	topology *topology.Topology
	metrics  *telemetry.Metrics
}

// serveBaseline serves a design with a node's settings, on a database of its own.
func serveBaseline(ctx context.Context, design, settingsFile, database, address string) error {
	node.TuneGC()
	settings, err := config.Load(settingsFile)
	if err != nil {
		return err
	}
	b := &baseline{design: design}
	var mistakes config.Mistakes
	keys := keyring.Open(settings, false, &mistakes)
	pool, poolErr := pgxpool.ParseConfig(settings.PostgresURL)
	var topologyErr, metricsErr error
	b.topology, topologyErr = topology.Load(settings.Topology)
	b.metrics, metricsErr = telemetry.New()
	if err := errors.Join(mistakes.In(settingsFile), poolErr, topologyErr, metricsErr); err != nil {
		return err
	}
	pool.ConnConfig.Database, pool.MaxConns, pool.MinConns = database, baselineConns, baselineConns
	if b.pool, err = pgxpool.NewWithConfig(ctx, pool); err != nil {
		return err
	}
	defer b.pool.Close()
	if _, err := b.pool.Exec(ctx, baselineSchema); err != nil {
		return err
	}

	server := grpc.NewServer(append(transport.ServerOptions(), grpc.UnaryInterceptor(
		func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			id, err := keys.Authenticate(ctx)
			if err = errors.Join(err, id.Authorize(info.FullMethod)); err != nil {
				return nil, err
			}
			return handle(auth.WithIdentity(ctx, id), req)
		}))...)
	onecabv1.RegisterBookingServiceServer(server, b)
	l, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, server.Stop)
	return server.Serve(l)
}

func (b *baseline) BookRide(ctx context.Context, req *onecabv1.BookRideRequest) (*onecabv1.BookRideResponse, error) {
	if err := api.CheckBooking(ctx, req); err != nil {
		return nil, err
	}
	city := b.topology.Locate(booking.Location(req.GetPickup()))
	made := booking.NewOrder(city.ID, req, 0).Book(booking.Stamp{Time: time.Now(), Epoch: 101}, booking.DefaultLimits)
	res := &onecabv1.BookRideResponse{Booking: made.View()}
	if b.design != ceiling {
		if err := b.store(ctx, made, res.GetBooking()); err != nil {
			return nil, err
		}
	}
	b.metrics.Booked(ctx, city.ID, telemetry.Owner, "booked")
	return res, nil
}

func (b *baseline) store(ctx context.Context, made *booking.Booking, view *onecabv1.Booking) error {
	data, err := proto.Marshal(view)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // which spares pgx from watching it
	if b.design == statement {
		_, err := b.pool.Exec(ctx, insertBoth, made.ID.Digest, made.Rider(), made.Created, data)
		return err
	}
	return pgx.BeginFunc(ctx, b.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, insertBooking, made.ID.Digest, made.Rider(), made.Created, data); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, insertOutbox, data)
		return err
	})
}
