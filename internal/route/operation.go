package route

// An Operation is one of Riot's methods: a verb and a path template.
type Operation struct {
	Name, Verb, Path string
	Query            []string
	RSO              bool
}
