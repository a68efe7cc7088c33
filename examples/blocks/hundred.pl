% A hundred blocks in random towers, for blocks/on.

goal_on(b57,b74).

block(b1). block(b10). block(b100). block(b11). block(b12). block(b13). block(b14). block(b15).
block(b16). block(b17). block(b18). block(b19). block(b2). block(b20). block(b21). block(b22).
block(b23). block(b24). block(b25). block(b26). block(b27). block(b28). block(b29). block(b3).
block(b30). block(b31). block(b32). block(b33). block(b34). block(b35). block(b36). block(b37).
block(b38). block(b39). block(b4). block(b40). block(b41). block(b42). block(b43). block(b44).
block(b45). block(b46). block(b47). block(b48). block(b49). block(b5). block(b50). block(b51).
block(b52). block(b53). block(b54). block(b55). block(b56). block(b57). block(b58). block(b59).
block(b6). block(b60). block(b61). block(b62). block(b63). block(b64). block(b65). block(b66).
block(b67). block(b68). block(b69). block(b7). block(b70). block(b71). block(b72). block(b73).
block(b74). block(b75). block(b76). block(b77). block(b78). block(b79). block(b8). block(b80).
block(b81). block(b82). block(b83). block(b84). block(b85). block(b86). block(b87). block(b88).
block(b89). block(b9). block(b90). block(b91). block(b92). block(b93). block(b94). block(b95).
block(b96). block(b97). block(b98). block(b99).

on(b1,b60). on(b10,b98). on(b100,b33). on(b11,b17). on(b12,b78). on(b13,b88). on(b14,b26).
on(b15,b41). on(b16,b63). on(b17,b3). on(b18,b87). on(b19,b48). on(b2,b75). on(b20,b64).
on(b21,floor). on(b22,b47). on(b23,b4). on(b24,b13). on(b25,floor). on(b26,b76). on(b27,floor).
on(b28,b45). on(b29,floor). on(b3,b72). on(b30,b56). on(b31,b43). on(b32,b46). on(b33,b42).
on(b34,floor). on(b35,b55). on(b36,b79). on(b37,b6). on(b38,b44). on(b39,b37). on(b4,b52).
on(b40,b1). on(b41,b80). on(b42,b35). on(b43,b21). on(b44,floor). on(b45,b74). on(b46,b8).
on(b47,floor). on(b48,b32). on(b49,floor). on(b5,b49). on(b50,b61). on(b51,floor). on(b52,b67).
on(b53,b62). on(b54,b73). on(b55,b84). on(b56,b38). on(b57,b54). on(b58,b31). on(b59,floor).
on(b6,b25). on(b60,b9). on(b61,b68). on(b62,floor). on(b63,b23). on(b64,b36). on(b65,b94).
on(b66,b65). on(b67,b99). on(b68,b20). on(b69,b100). on(b7,b69). on(b70,b57). on(b71,floor).
on(b72,b82). on(b73,b27). on(b74,b14). on(b75,b15). on(b76,b97). on(b77,b59). on(b78,b7).
on(b79,b93). on(b8,b58). on(b80,b16). on(b81,b10). on(b82,b5). on(b83,b39). on(b84,b90).
on(b85,b30). on(b86,b29). on(b87,b71). on(b88,b22). on(b89,b95). on(b9,b2). on(b90,b40).
on(b91,b53). on(b92,b50). on(b93,b86). on(b94,floor). on(b95,b66). on(b96,b24). on(b97,b12).
on(b98,b89). on(b99,b70).
