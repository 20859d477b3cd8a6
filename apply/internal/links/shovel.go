package links

import (
	"context"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

const shovelRemedy = "delete the shovel for the migration, once it has moved what it holds"

func (l *Links) addShovel(ctx context.Context, locator *locator, s *link.Link, fate fate) error {
	sourcePlace, err := locator.locate(ctx, s.From.Place)
	if err != nil {
		return err
	}
	destinationPlace, err := locator.locate(ctx, s.To.Place)
	if err != nil {
		return err
	}
	source, destination := object{s.From.Kind, s.From.Name}, object{s.To.Kind, s.To.Name}
	switch destination {
	case object{}:
		destination = source
	case object{topology.KindExchange, ""}:
		destination = object{topology.KindQueue, s.From.Name}
	}
	// Nobody shovels an object into itself, so the end that has a host is another broker's.
	if source == destination && sourcePlace != destinationPlace {
		if sourcePlace == here {
			destinationPlace = elsewhere
		} else if destinationPlace == here {
			sourcePlace = elsewhere
		}
	}
	nearest := max(sourcePlace, destinationPlace)
	if harm := harmOfDisconnection(s); harm != "" && nearest != elsewhere && (fate == stays || fate == rewritten) {
		l.Fragile = append(l.Fragile, migrate.FragileLink{Source: source.name, Harm: l.describe(s, nearest) + " " + harm + "; " + shovelRemedy})
	}
	if sourcePlace != elsewhere {
		l.addEnd(source, sourceEnd(s, l.describe(s, sourcePlace), fate))
	}
	if destinationPlace != elsewhere {
		l.addDestination(s, destination, l.describe(s, destinationPlace), fate)
	}
	return nil
}

func (l *Links) addDestination(s *link.Link, destination object, name string, fate fate) {
	end := End{Role: "is the destination of " + name, Harm: "the shovel drops or puts back what it cannot deliver during the swap", Remedy: shovelRemedy, fate: fate}
	switch {
	case s.To.Kind == "" && s.From.Kind == topology.KindQueue:
		end.Role = "may be the destination of " + name + ", which publishes each message as it was first published"
		l.anyOfKind[topology.KindExchange] = append(l.anyOfKind[topology.KindExchange], end)
	case s.To.Kind == topology.KindExchange && s.To.Name == "":
		end.Role = "may be the destination of " + name + ", which sends each message to the queue that its key names"
		l.anyOfKind[topology.KindQueue] = append(l.anyOfKind[topology.KindQueue], end)
		return
	}
	l.addEnd(destination, end)
}

// HarmOfStopping is "" for a shovel that leaves all that it has not delivered in its source.
func HarmOfStopping(s *link.Link) string {
	switch {
	case s.From.Kind == topology.KindExchange:
		return "loses its own queue with what is in it, and misses what is published while it is down"
	case !s.Confirms():
		return "drops what it has in hand, as its ack-mode is not on-confirm"
	}
	return ""
}

// harmOfDisconnection is "" for a shovel that carries on where it was.
func harmOfDisconnection(s *link.Link) string {
	if HarmOfStopping(s) == "" && !s.Reconnects() {
		return "stops for good, as its reconnect-delay is 0"
	}
	return HarmOfStopping(s)
}

func sourceEnd(s *link.Link, name string, fate fate) End {
	end := End{Role: "is the source of " + name, fate: fate, consumes: true}
	switch {
	case s.From.Kind == topology.KindExchange:
		end.Harm, end.Remedy = "the shovel would lose its binding, but still be listed as running", shovelRemedy
	case s.Options[setting.Source.Key(setting.EndPredeclared)] != true:
		end.Harm, end.Remedy = "the shovel would declare the queue again with its own settings", "set src-predeclared on it, or "+shovelRemedy
	case !s.Reconnects() || !s.Confirms():
		end.Harm, end.Remedy = "the shovel would stop for good, or drop what it has in hand", "give it a reconnect-delay and ack-mode on-confirm, or "+shovelRemedy
	}
	return end
}
