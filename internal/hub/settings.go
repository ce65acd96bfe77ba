package hub

import (
	"net/http"
	"strings"

	"cryochamber/internal/cli"
	"cryochamber/internal/hub/token"
	"cryochamber/session/agents"
)

func (*server) me(c *call) (any, error) {
	return map[string]any{"role": c.grant.Role, "name": c.grant.Name, "version": cli.Version}, nil
}

func (s *server) config(*call) (any, error) {
	setup, err := s.Setup()
	installed := []string{}
	for _, name := range agents.Names() {
		if checkAgent(name, s.env) == nil {
			installed = append(installed, name)
		}
	}
	return map[string]any{
		"default_agent": setup.DefaultAgent, "chamber_root": setup.ChamberRoot, "owner_name": setup.OwnerName,
		"public": setup.Public, "public_hosts": setup.PublicHosts,
		"file": s.Host.SettingsFile(), "installed_agents": installed,
	}, err
}

func (s *server) saveConfig(c *call) (any, error) {
	var wanted struct {
		DefaultAgent string `json:"default_agent"`
	}
	if err := c.decode(&wanted); err != nil {
		return nil, err
	}
	if err := checkAgent(wanted.DefaultAgent, s.env); err != nil {
		return nil, err
	}
	s.edits.Lock()
	defer s.edits.Unlock()
	if err := s.setDefaultAgent(strings.TrimSpace(wanted.DefaultAgent)); err != nil {
		return nil, err
	}
	return s.config(c)
}

func (s *server) listTokens(*call) (any, error) { return s.Tokens().List() }

// Issued is a new grant with its secret, which is shown this once.
type Issued struct {
	token.Grant
	Token string `json:"token"`
}

func (s *server) createToken(c *call) (any, error) {
	var wanted struct {
		Role     token.Role `json:"role"`
		Name     string     `json:"name"`
		Chambers []string   `json:"chambers"`
	}
	if err := c.decode(&wanted); err != nil {
		return nil, err
	}
	grant, secret, err := s.Grant(wanted.Role, wanted.Name, wanted.Chambers)
	c.status = http.StatusCreated
	return Issued{grant, secret}, err
}

func (s *server) revokeToken(c *call) (any, error) { return s.Tokens().Revoke(c.PathValue("token")) }
