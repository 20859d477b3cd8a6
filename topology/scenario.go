package topology

// Message is one publish.
type Message struct {
	Exchange string
	Key      string
	// Headers hold CC and BCC too.
	Headers   Table
	Mandatory bool
	// ExpirationMillis and Priority are nil when the message has none.
	ExpirationMillis *int64
	Priority         *int64
	// User, unless empty, is the one whose permissions the publish needs.
	User string
}

// EveryTime is the count of a consumer that never stops rejecting or requeueing.
const EveryTime = -1

// Scenario is a message together with what consumers and queues do to it.
// Nothing acknowledges unless Ack says so.
type Scenario struct {
	Message Message
	// Reject and Requeue map a queue to how many deliveries its consumer
	// answers in that way, or to [EveryTime].
	Reject  map[string]int
	Requeue map[string]int
	// Full lists queues that are at their length limit.
	Full []string
	// Ack lists queues whose consumer acknowledges, once its rejects are used up.
	Ack []string
}

// Test is a routing test. Places are At("publish", "exchange"), At("reject", queue),
// likewise for "requeue", "full" and "ack", and At("queues", queue) and
// At("routed", queue) for the expectations.
type Test struct {
	Declaration
	Name     string
	Scenario Scenario
	Expect   Expectation
}

// Expectation is what a test checks. A nil or empty-string field is not checked;
// an empty list that is not nil expects no queue.
type Expectation struct {
	// Queues are exactly the queues that hold a copy at the end.
	Queues []string
	// Routed are exactly the queues that the publish itself reaches.
	Routed []string
	// Publish is accepted, returned, nacked or refused.
	Publish string
	// Reason is why the message was last dead-lettered, or why it was lost.
	Reason string
	// AfterMillis is the time until the message comes to its end.
	AfterMillis *int64
}
