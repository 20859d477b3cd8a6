package keyset

// The work limit, in steps. A step is a visit to one node of an index or of a search.
const (
	// Allowance is what every question may use, however hard the earlier ones were.
	Allowance = 2_000
	// QuestionLimit is the most that one question may use.
	QuestionLimit = 2_000_000
	// Reserve is what all questions together may use beyond their allowances.
	Reserve = 10_000_000
)

// Solver answers questions about sets within the work limit. Once a question has used its
// share, every listing stops early: what was listed is true, and silence proves nothing.
// A Solver and the indexes that it reads are not safe for concurrent use.
type Solver struct {
	// longestRow is the most * that any binding has in a row.
	longestRow int
	left       int
	reserve    int
}

// NewSolver returns a solver with a full reserve.
func NewSolver() *Solver { return &Solver{left: QuestionLimit, reserve: Reserve} }

// Expect must be told of every topic binding key before questions are asked about it.
func (s *Solver) Expect(p Pattern) {
	row := 0
	for _, word := range p {
		row++
		if word != oneWord {
			row = 0
		}
		s.longestRow = max(s.longestRow, row)
	}
}

// Decide runs one question, and reports whether it ended within the limit.
func (s *Solver) Decide(question func()) bool { return s.DecideWithSpare(new(0), question) }

// DecideWithSpare is Decide with steps of the caller's own, which are drawn on once the reserve is used up.
func (s *Solver) DecideWithSpare(spare *int, question func()) bool {
	granted := min(QuestionLimit, Allowance+s.reserve+*spare)
	s.left = granted
	question()
	used := max(0, granted-s.left-Allowance)
	fromReserve := min(used, s.reserve)
	s.reserve -= fromReserve
	*spare = max(0, *spare-(used-fromReserve))
	return !s.Exhausted()
}

// RunsLow reports whether the reserve could no longer pay for the largest question.
func (s *Solver) RunsLow() bool { return s.reserve < QuestionLimit }

// Spend counts steps, and reports whether the question may go on.
func (s *Solver) Spend(steps int) bool {
	s.left -= steps
	return !s.Exhausted()
}

// Exhausted reports whether the current question has passed the limit.
func (s *Solver) Exhausted() bool { return s.left < 0 }
