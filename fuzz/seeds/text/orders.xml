<all xmlns:n="n"><Order time="2024-01-31T09:30:00Z" id="007"><n:price ccy="USD">70.5</n:price><best qty="1"/><fill qty="100"/><fill qty="50"/><tags><tag>a</tag><tag>b</tag></tags><more><a>1</a></more></Order></all>
!
