package api

import "context"

// admit lets a read of up to so many rows begin. The caller calls done after it.
func (*Node) admit(ctx context.Context, _ int) (done func(), err error) {
	return func() {}, ctx.Err()
}
