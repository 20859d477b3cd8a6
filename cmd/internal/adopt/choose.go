package adopt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/wildcard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Choice says what to take. The zero value takes all that lasts.
type Choice struct {
	// Only and Except are globs for names. With no Only, every name is within it.
	Only, Except []string
	// Temporary also takes what comes and goes with a running process.
	Temporary bool
}

func (c Choice) splits() bool { return len(c.Only)+len(c.Except) > 0 }

func (c Choice) takes(name string) bool {
	return (len(c.Only) == 0 || wildcard.MatchesAny(c.Only, name)) && !wildcard.MatchesAny(c.Except, name)
}

// Choose gives what a file should declare, and tells what it leaves out. The source must not be used again.
func (s *Source) Choose(choice Choice, notice func(string)) (*topology.Topology, error) {
	lasting, temporary := s.Topology, verdicts{}
	if !choice.Temporary {
		temporary = judge(s.Topology)
		lasting = temporary.leaveOut(s.Topology)
	}
	if err := s.checkGlobs(choice, lasting, notice); err != nil {
		return nil, err
	}
	notices := vhostNotices{notice, len(s.Vhosts) > 1}
	for _, vhost := range s.Vhosts {
		noticeOwned(s.owned[vhost.Name], choice, notices.in(vhost.Name))
		noticeTemporary(temporary[vhost.Name], choice, notices.in(vhost.Name))
	}
	chosen := lasting
	var err error
	switch {
	case choice.splits():
		chosen, err = s.takePart(lasting, choice, notices)
	case temporary.leavesAnyOut():
		err = baselineOf(s.Topology).silenceNewErrors(lasting, notices)
	}
	if err != nil {
		return nil, err
	}
	NoticeOmittedSecrets(chosen, notice)
	return chosen, nil
}

func (s *Source) takePart(lasting *topology.Topology, choice Choice, notices vhostNotices) (*topology.Topology, error) {
	p := newPart(lasting, choice)
	p.addStubs()
	if len(p.topology().Vhosts) == 0 {
		return nil, errors.New("--except leaves out all that --only takes")
	}
	whole := baselineOf(s.Topology)
	added, err := whole.newFaults(p.topology())
	if err != nil {
		return nil, err
	}
	p.addRoutes(added)
	for _, share := range p.shares {
		share.noticeBorders(notices.in(share.Name))
	}
	chosen := p.topology()
	return chosen, whole.silenceNewErrors(chosen, notices)
}

// checkGlobs only remarks on an idle --except, so that one list of teams serves for every broker.
func (s *Source) checkGlobs(choice Choice, lasting *topology.Topology, notice func(string)) error {
	matches := func(glob string, in *topology.Topology) bool {
		return slices.ContainsFunc(in.Vhosts, func(vhost *topology.Vhost) bool {
			return !isEmpty(selectByName(vhost, func(name string) bool { return wildcard.Matches(glob, name) }))
		})
	}
	for _, glob := range choice.Only {
		if !matches(glob, s.Topology) {
			return fmt.Errorf("--only %s matches nothing that import takes; only * is special in it", display.ShellWord(glob))
		}
		if !matches(glob, lasting) {
			return fmt.Errorf("--only %s matches only temporary objects; --temporary takes them", display.ShellWord(glob))
		}
	}
	for _, glob := range choice.Except {
		if !matches(glob, s.Topology) {
			notice(fmt.Sprintf("--except %s matches nothing that import takes; only * is special in it", display.ShellWord(glob)))
		}
	}
	return nil
}

// vhostNotices say which vhost they are about, where there are several.
type vhostNotices struct {
	notice  func(string)
	several bool
}

func (n vhostNotices) in(vhost string) func(string) {
	if !n.several {
		return n.notice
	}
	return func(text string) { n.notice("vhost " + display.Name(vhost) + ": " + text) }
}
