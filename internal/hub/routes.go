package hub

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"cryochamber/internal/hub/token"
)

// A handler returns the answer to send as JSON, or nil if it has answered itself.
type handler func(*server, *call) (any, error)

type route struct {
	pattern string
	// others are the roles that may use it beside the owner.
	others []token.Role
	handle handler
}

const oneChamber = "/api/chambers/{id}"

func routes() []route {
	guests, anyone := []token.Role{token.Guest}, []token.Role{token.Guest, token.Webhook}
	return []route{
		{"GET /api/me", anyone, (*server).me},
		{"GET /api/events", guests, (*server).events},
		{"GET /api/timeline", nil, (*server).timeline},
		{"GET /api/config", nil, (*server).config},
		{"PUT /api/config", nil, (*server).saveConfig},
		{"GET /api/tokens", nil, (*server).listTokens},
		{"POST /api/tokens", nil, (*server).createToken},
		{"DELETE /api/tokens/{token}", nil, (*server).revokeToken},
		{"GET /api/chambers", guests, (*server).listChambers},
		{"POST /api/chambers", nil, (*server).createChamber},
		{"GET " + oneChamber + "/status", guests, (*server).status},
		{"GET " + oneChamber + "/messages", guests, (*server).messages},
		{"POST " + oneChamber + "/send", anyone, (*server).send},
		{"POST " + oneChamber + "/read", nil, (*server).markRead},
		{"GET " + oneChamber + "/files", nil, (*server).describeFile},
		{"POST " + oneChamber + "/files", guests, (*server).upload},
		{"GET " + oneChamber + "/files/{path...}", guests, (*server).download},
		{"GET " + oneChamber + "/history", nil, (*server).history},
		{"GET " + oneChamber + "/todos", nil, (*server).todos},
		{"POST " + oneChamber + "/todos", nil, (*server).addTodo},
		{"POST " + oneChamber + "/todos/{todo}/done", nil, (*server).closeTodo},
		{"DELETE " + oneChamber + "/todos/{todo}", nil, (*server).removeTodo},
		{"GET " + oneChamber + "/plan", nil, (*server).plan},
		{"PUT " + oneChamber + "/plan", nil, (*server).savePlan},
		{"GET " + oneChamber + "/notes", nil, (*server).notes},
		{"GET " + oneChamber + "/log", nil, (*server).eventLog},
		{"GET " + oneChamber + "/transcript", nil, (*server).transcript},
		{"PUT " + oneChamber + "/agent", nil, (*server).setAgent},
		{"POST " + oneChamber + "/wake", nil, (*server).wake},
		{"POST " + oneChamber + "/stop", nil, (*server).stop},
		{"POST " + oneChamber + "/start", nil, (*server).start},
		{"POST " + oneChamber + "/restart", nil, (*server).restart},
	}
}

// Routes lists the API's routes, each as a method and a pattern.
func Routes() []string {
	var patterns []string
	for _, r := range routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}

func (s *server) router() http.Handler {
	unknown := route{"/", []token.Role{token.Guest, token.Webhook}, func(_ *server, c *call) (any, error) {
		return nil, refuse(http.StatusNotFound, "there is no route %s %s", c.Method, c.URL.Path)
	}}
	mux := http.NewServeMux()
	for _, route := range append(routes(), unknown) {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			c := &call{Request: r, w: w, status: http.StatusOK}
			if err := s.admit(c, route); err != nil {
				c.answer(nil, err)
				return
			}
			c.answer(route.handle(s, c))
		})
	}
	return mux
}

// admit is the one gate of the API: token, rate, role, and then the chamber.
func (s *server) admit(c *call, route route) (err error) {
	if c.grant, err = s.authenticate(c.Request); err != nil {
		return err
	}
	if err := s.limits.allowRequest(c.grant, c.Method); err != nil {
		return err
	}
	if !c.isOwner() && !slices.Contains(route.others, c.grant.Role) {
		return refuse(http.StatusForbidden, "a %s's token does not allow that", c.grant.Role)
	}
	id := c.PathValue("id")
	if id == "" {
		return nil
	}
	if !c.grant.Covers(id) {
		return errNoChamber
	}
	c.chamber, err = s.open(id)
	return err
}

func (s *server) authenticate(r *http.Request) (token.Grant, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return token.Grant{}, refuse(http.StatusUnauthorized, "send a token as `Authorization: Bearer TOKEN`; `cryohub token owner` prints yours")
	}
	grant, err := s.Tokens().Find(strings.TrimSpace(secret))
	switch {
	case errors.Is(err, token.ErrRefused):
		return grant, s.limits.wrongToken(refuse(http.StatusUnauthorized, "%v", err))
	case err != nil:
		// The cause names a path, and the caller is nobody yet.
		return grant, refuse(http.StatusInternalServerError, "the hub cannot read its tokens; `cryohub token list` says why")
	case grant.Role == token.Guest && !s.setup.Public:
		return grant, refuse(http.StatusUnauthorized, "this hub is no longer public")
	case grant.Role == token.Owner:
		grant.Name = s.setup.OwnerName
	}
	return grant, nil
}
