// Package losses keeps, as tests of the built program on real brokers, each way in which rmqtopo
// has been seen to lose, change or hold up messages. It has no code of its own.
//
// To see them fail, name an earlier build in RMQTOPO_TEST_BINARY.
package losses
